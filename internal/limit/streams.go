package limit

import (
	"maps"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/apipath"
	"github.com/osproxy/osproxy/internal/backoff"
)

const (
	// A delay up to shortDelay is only for the request that was given it.
	// Gateways name such delays for a limit that is over in milliseconds.
	shortDelay = 5 * time.Second
	// maxMaintenanceDelay is how long a 503 is believed: maintenance often ends early.
	maxMaintenanceDelay = 30 * time.Second
	// forgetAfter, with no throttled answer, ends a learnt rate.
	forgetAfter = 30 * time.Second

	// timerSlack is how much of a late timer's time the next requests may make up.
	timerSlack = 2 * time.Millisecond
	// refundShare is how much of its turn a throttled request gives back. More would draw a second refusal.
	refundShare = 0.3

	maxStreams         = 20_000
	maxDelaysPerStream = 64
)

// resendPauses are for a request that is throttled again and again, with no delay named.
var resendPauses = backoff.Exponential{First: 5 * time.Millisecond, Max: 2 * time.Second}

// streams has what the cloud has lately throttled. Nothing else is slowed down.
type streams map[streamKey]*stream

// streamKey is one caller's requests of one method to one service. Clouds limit methods apart.
type streamKey struct {
	service                Service
	owner, project, method string
	// claim tells apart those who share an address, and have not shown who they are.
	claim string
}

// stream has the rate that is learnt for such requests.
type stream struct {
	estimate
	lastSent, throttledAt time.Time
	// delays has the ends of the long delays, by path without ids: a delay for one server's actions is one for all.
	delays map[string]time.Time
}

func streamKeyOf(r *Request) streamKey {
	owner, verified := r.owner()
	key := streamKey{service: r.Service(), owner: owner, project: r.Project.ID, method: r.Method, claim: r.Claim}
	if !verified && !r.Login {
		key.claim = r.tokenName()
	}
	return key
}

// of returns a request's stream, or nil.
func (all streams) of(r *Request) *stream {
	if len(all) == 0 {
		return nil
	}
	return all[streamKeyOf(r)]
}

// throttle learns from a throttled answer, and from the delay that it names, if any.
func (all streams) throttle(p *Pass, delay time.Duration) {
	r, now, delayed := p.request, time.Now(), delay > 0
	key := streamKeyOf(r)
	s := all.findOrAdd(key, now)
	if r.Resends > 0 {
		delay = max(delay, resendPauses.Jittered(r.Resends-1))
	}
	if delay > shortDelay && len(s.delays) < maxDelaysPerStream {
		s.delays[r.operation()] = now.Add(delay)
	} else {
		r.notBefore = earlier(now.Add(delay), r.Deadline)
	}
	s.throttledAt = now
	s.throttle(now, p.sent, delayed, all.hasAnotherMethod(key))
	// A lone throttled request took nothing from the cloud's limit, so the next turn comes sooner.
	if isLatest := !p.sent.Before(s.lastSent); isLatest && s.closedFor == 0 {
		s.lastSent = s.lastSent.Add(-time.Duration(refundShare * float64(s.interval())))
	}
}

func (all streams) findOrAdd(key streamKey, now time.Time) *stream {
	if s := all[key]; s != nil {
		return s
	}
	for other := range all {
		if len(all) < maxStreams {
			break
		}
		delete(all, other) // its next throttled answer brings it back
	}
	all[key] = &stream{estimate: newEstimate(now), delays: map[string]time.Time{}}
	return all[key]
}

func (all streams) hasAnotherMethod(key streamKey) bool {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		other := key
		other.method = method
		if other != key && all[other] != nil {
			return true
		}
	}
	return false
}

// sweep forgets the delays that are over, and the rates of streams that are no longer throttled.
func (all streams) sweep(now time.Time) {
	for key, s := range all {
		maps.DeleteFunc(s.delays, func(_ string, end time.Time) bool { return !end.After(now) })
		if now.Sub(s.throttledAt) <= forgetAfter {
			continue
		}
		s.estimate = newEstimate(now)
		if len(s.delays) == 0 {
			delete(all, key)
		}
	}
}

func (s *stream) delayEnd(r *Request) time.Time {
	if len(s.delays) == 0 {
		return time.Time{}
	}
	return s.delays[r.operation()]
}

func (s *stream) nextTurn() time.Time { return s.lastSent.Add(s.interval()) }

func (s *stream) takeTurn(now time.Time) {
	s.lastSent = now.Add(-min(now.Sub(s.nextTurn()), timerSlack))
}

// operation is the request's path without its ids.
func (r *Request) operation() string {
	if r.pathWithoutIDs == "" {
		r.pathWithoutIDs = apipath.Of(r.Route).Route
	}
	return r.pathWithoutIDs
}
