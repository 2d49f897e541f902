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
	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	// quietWaiting is how long requests may wait, one after another, before the user is told.
	quietWaiting = 3 * time.Second
	// messageInterval keeps the messages from drowning the command's own output.
	messageInterval = 20 * time.Second
)

// A cause is what a request waits for.
type cause struct {
	name string
	// setting is what the user could raise, if anything.
	setting string
}

func causeOf(trace *request.Trace) cause {
	switch reason, rule := trace.WaitReason(), trace.RuleName(); {
	case reason == apierror.ReasonUpstream:
		return cause{name: "the cloud's own rate limit"}
	case reason == apierror.ReasonInFlight:
		return cause{name: "the cloud to answer earlier ones (limits.in_flight)"}
	case reason == limit.ReasonMerging:
		return cause{name: "other reads to merge with"}
	case reason != apierror.ReasonRate:
		return cause{name: "another try"}
	case rule == "" || rule == config.DefaultRule:
		return cause{"the rate limit (--rate)", "--rate"}
	default:
		name := fmt.Sprintf("the rate of the rule %q", rule)
		return cause{name, name}
	}
}

// waits adds up waiting by its cause. Requests wait side by side, so these sums are compared, and never shown.
type waits map[cause]time.Duration

// worst is the cause of the most waiting.
func (w waits) worst() (worst cause) {
	for c, waited := range w {
		if waited > w[worst] || waited == w[worst] && c.name < worst.name {
			worst = c
		}
	}
	return worst
}

func (w waits) String() string {
	if len(w) > 1 {
		return "mostly for " + w.worst().name
	}
	return "for " + w.worst().name
}

// tellOfWaits says, now and then, why a run that seems stuck is waiting.
func (r *Run) tellOfWaits(ctx context.Context) {
	ticks := time.Tick(time.Second / 2)
	lastFree, lastMessage := time.Now(), time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			waiting := r.waiting()
			if waiting == "" {
				lastFree = now
			} else if now.Sub(lastFree) >= quietWaiting && now.Sub(lastMessage) >= messageInterval {
				r.log.Info("waiting: " + waiting)
				lastMessage = now
			}
		}
	}
}

// waiting describes the requests that wait now, by their cause.
func (r *Run) waiting() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := map[string]int{}
	for trace := range r.open {
		if trace.IsWaiting() {
			counts[causeOf(trace).name]++
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, count(counts[name], "request")+" for "+name)
	}
	return strings.Join(parts, "; ")
}
