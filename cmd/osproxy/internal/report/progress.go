package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
)

const (
	// quietHolding is how long requests may be held, one after another, before the user is told.
	quietHolding = 3 * time.Second
	// messageInterval keeps the messages from drowning the command's own output.
	messageInterval = 20 * time.Second
)

// tellOfHolds says, now and then, why a run that seems stuck is waiting.
func (r *Run) tellOfHolds(ctx context.Context) {
	ticks := time.Tick(time.Second / 2)
	lastFree, lastMessage := time.Now(), time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			holds := r.holds()
			if len(holds) == 0 {
				lastFree = now
			} else if now.Sub(lastFree) >= quietHolding && now.Sub(lastMessage) >= messageInterval {
				r.log.Info(describeHolds(holds))
				lastMessage = now
			}
		}
	}
}

// holds counts the requests that are held now, by their cause.
func (r *Run) holds() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	holds := map[string]int{}
	for trace := range r.open {
		if trace.IsHeld() {
			holds[causeOf(trace.HoldReason(), trace.RuleName())]++
		}
	}
	return holds
}

func causeOf(reason, rule string) string {
	switch {
	case reason == apierror.ReasonUpstream:
		return "because the cloud asked to slow down"
	case reason == apierror.ReasonInFlight:
		return "until the cloud answers earlier ones (limits.in_flight)"
	case reason != apierror.ReasonRate:
		return "for another try, because the cloud failed to answer"
	case rule == "" || rule == config.DefaultRule:
		return "to keep to the rate limit (--rate)"
	default:
		return fmt.Sprintf("to keep to the rate of the rule %q", rule)
	}
}

func describeHolds(holds map[string]int) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(holds)) {
		parts = append(parts, count(holds[cause], "request")+" "+cause)
	}
	return "holding " + strings.Join(parts, "; ")
}
