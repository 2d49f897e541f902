package limit

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/transport"
)

// Pass is what a request has waited for.
type Pass struct {
	// Merged is set if another read's call will answer it. It then has nothing to give back.
	Merged bool

	limiter *Limiter
	request *Request
	owner   string
	turn    turn
	share   *share // nil unless it is to be sent

	sent time.Time
	// paced is set if it has waited for the learnt rate.
	paced bool
}

// Refund gives back the turn of a request that was never sent.
func (p *Pass) Refund() { p.limiter.refund(p.turn) }

// Answered learns from the cloud's answer, and reports whether that was throttling.
func (p *Pass) Answered(resp *http.Response) (throttled bool) {
	l := p.limiter
	delay, throttled := Throttled(resp)
	if resp.StatusCode == http.StatusServiceUnavailable {
		delay = min(delay, maxMaintenanceDelay)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if throttled {
		l.streams.throttle(p, delay)
	} else if s := l.streams.of(p.request); s != nil {
		s.accept(time.Now(), p.sent, p.paced)
	} else {
		return false
	}
	l.serve(p.owner)
	return throttled
}

// Release frees the slot that Wait gave. It must be called once.
func (p *Pass) Release() {
	l := p.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	p.share.free(transport.IsRead(p.request.Method))
	l.slots.leave(p.share)
	l.offerSlots(p.share.pool)
	if p.request.Group.Capped {
		l.calls.end(&p.request.Group)
		l.serve(p.owner)
	}
}
