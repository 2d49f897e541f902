package report

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy"
)

const (
	// slowRun is the least time with requests open that is worth shortening.
	slowRun = 3 * time.Second
	// manyReads is the least that a higher parallelism would make much of.
	manyReads = 100
	// highParallelism leaves little to gain by raising it.
	highParallelism = 50
	// maxOrigins are named in one sentence.
	maxOrigins = 5
)

// adviser keeps what it takes to tell which advice fits a run.
type adviser struct {
	limits    config.Limits
	tunnelled []string
	// requestTime is the sum of all the requests' durations.
	requestTime time.Duration
	mostOpen    int
	// listableReads are those of Terraform's provider that could be merged.
	listableReads int
	// bursts are by service, for those that have answered 503.
	bursts map[Place]*burst
}

// A burst tells a front end's limit from an outage: a limit serves some requests while it refuses others.
type burst struct {
	refused int
	// firstServed counts from the first 503 on.
	firstServed, lastRefused time.Time
}

func (b *burst) add(f proxy.Finished, gotUnavailable bool) {
	tried := f.Arrived
	if gotUnavailable {
		b.refused++
		if f.Arrived.After(b.lastRefused) {
			b.lastRefused = f.Arrived
		}
		tried = time.Now() // its last try
	}
	if f.Status < http.StatusBadRequest && (b.firstServed.IsZero() || tried.Before(b.firstServed)) {
		b.firstServed = tried
	}
}

func (a *adviser) add(f proxy.Finished) {
	a.requestTime += time.Since(f.Arrived)
	if f.Trace.Listable.Load() && strings.Contains(f.UserAgent, "Terraform") {
		a.listableReads++
	}
	if f.Error != nil {
		return
	}
	place, gotUnavailable := placeOf(f), f.Status == http.StatusServiceUnavailable || f.Trace.Unavailable.Load()
	if gotUnavailable && a.bursts[place] == nil && len(a.bursts) < maxRoutes {
		a.bursts[place] = new(burst)
	}
	if b := a.bursts[place]; b != nil {
		b.add(f, gotUnavailable)
	}
}

// advice is what the user could do about the run. It is empty for most. busy is the time with a request open.
func (a *adviser) advice(totals Totals, busy time.Duration) []string {
	var pace string
	if busy >= slowRun {
		pace = a.onPace(totals)
	}
	return slices.DeleteFunc([]string{onSilence(totals), cmp.Or(a.onBursts(), pace), a.onTunnels()}, func(sentence string) bool { return sentence == "" })
}

func onSilence(totals Totals) string {
	if totals.Requests > 0 {
		return ""
	}
	return "If it did use one, that was unguarded: sudo, Ansible's become and a script that sets no_proxy go round the proxy, " +
		"Java needs --rewrite-urls --tls-off, and a Keystone that is not found needs --auth-url."
}

// onBursts is for a limit that the proxy cannot learn, since its 503s look like failures.
func (a *adviser) onBursts() string {
	const fewestRefused = 3
	refused := 0
	for _, b := range a.bursts {
		if !b.firstServed.IsZero() && b.firstServed.Before(b.lastRefused) {
			refused += b.refused
		}
	}
	if refused < fewestRefused {
		return ""
	}
	remedy := "set --rate and --burst below its limit, such as --rate 5/s --burst 1"
	if a.hasRate() {
		remedy = "lower --rate and --burst"
	}
	return fmt.Sprintf("The cloud answered %d requests with 503 while it served others, as a front end does that limits bursts: %s.", refused, remedy)
}

func (a *adviser) onPace(totals Totals) string {
	// In an apply, a higher parallelism would mostly send more writes at once.
	isPlan := a.listableReads >= manyReads && 4*a.listableReads >= 3*totals.Requests
	switch worst := totals.waits.worst(); {
	case isPlan && a.mostOpen < highParallelism:
		return "With -parallelism=100, more of these reads would be merged."
	case worst.setting != "" && 2*totals.waits[worst] > a.requestTime && 2*totals.Merged < totals.Requests:
		return "That limit set the pace: raise " + worst.setting + " if the cloud can take more."
	}
	return ""
}

// onTunnels keeps a user who set a rate from believing that it covered everything.
func (a *adviser) onTunnels() string {
	if len(a.tunnelled) == 0 || !a.hasRate() {
		return ""
	}
	names := strings.Join(a.tunnelled[:min(len(a.tunnelled), maxOrigins)], ", ")
	if more := len(a.tunnelled) - maxOrigins; more > 0 {
		names += " and " + count(more, "other")
	}
	return "The rate did not apply to " + names + ", whose traffic passed unread: to pace an object store, name it in a rule."
}

func (a *adviser) hasRate() bool {
	return a.limits.RateConfigured() && a.limits.Rate != config.Rate{}
}
