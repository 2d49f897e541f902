package limit

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/transport"
)

// loginSlotWait replaces a login's short deadline. Keystone checks few passwords
// a second, and without the proxy a crowd of logins would wait there as long.
const loginSlotWait = time.Minute

var errNoSlot = apierror.New(http.StatusTooManyRequests, apierror.ReasonInFlight,
	"Too many requests are waiting for this service to answer. Try again, or send fewer at once.").After(time.Second)

// waiter is one wait of one request.
type waiter struct {
	Pass
	deadline time.Time
	read     bool

	// What it needs. sends stands for a slot and the learnt rate.
	notBefore   time.Time
	delayReason string
	unpaid      *booking // the turn that it could not have at once
	sends       bool
	capEnds     time.Time

	// Its state in a queue.
	entered  time.Time
	lane     *lane // set with unpaid
	obstacle obstacle
	// reason is the last that its trace was told.
	reason string
	// overtaken counts the writes that went while it was the next read.
	overtaken int
	// follows is set if it is likely to share the call of an earlier read.
	follows bool

	// decided is closed when it has its Pass, or err.
	decided chan struct{}
	err     error
}

func (l *Limiter) newWaiter(r *Request, deadline time.Time) *waiter {
	owner, _ := r.owner()
	return &waiter{Pass: Pass{limiter: l, request: r, owner: owner}, deadline: deadline, read: transport.IsRead(r.Method)}
}

// obstacle is what keeps a request from going.
type obstacle struct {
	reason string
	// until is when it ends. It is zero if that depends on other requests.
	until time.Time
	// isDelay is set if the cloud has named that time, so nothing can bring it forward.
	isDelay bool
}

var none obstacle

// obstacleOf returns the first of a request's needs that cannot be met now.
// It runs for every waiter at each event in its queue, so the cheap checks come first.
func (l *Limiter) obstacleOf(w *waiter, now time.Time) obstacle {
	switch {
	case now.Before(w.notBefore):
		return obstacle{w.delayReason, w.notBefore, true}
	case w.lane != nil && w.lane.next == nil:
		return obstacle{reason: apierror.ReasonRate}
	case w.lane != nil && now.Before(w.lane.due):
		return obstacle{reason: apierror.ReasonRate, until: w.lane.due}
	case !w.sends:
		return none
	case !l.slots.hasRoom(w.share, w.read):
		return obstacle{reason: apierror.ReasonInFlight}
	}
	if s := l.streams.of(w.request); s != nil {
		if end := s.delayEnd(w.request); now.Before(end) {
			return obstacle{apierror.ReasonUpstream, end, true}
		}
		if next := s.nextTurn(); now.Before(next) {
			return obstacle{reason: apierror.ReasonUpstream, until: next}
		}
	}
	if now.Before(w.capEnds) {
		if next := l.calls.nextAt(&w.request.Group, w.capEnds); now.Before(next) {
			return obstacle{reason: ReasonMerging, until: next}
		}
	}
	return none
}

// take gives a request all that it needs. It must have no obstacle.
func (l *Limiter) take(w *waiter, now time.Time) {
	if w.lane != nil {
		w.turn, w.lane.next = *w.lane.next, nil
	}
	if !w.sends {
		return
	}
	w.sent = now
	w.share.take(w.read)
	if s := l.streams.of(w.request); s != nil {
		s.takeTurn(now)
	}
	if w.request.Group.Capped {
		l.calls.begin(&w.request.Group, now)
	}
}

// keepWaiting notes a request's obstacle, or returns its refusal if it is out of time.
func (w *waiter) keepWaiting(now time.Time) error {
	o := w.obstacle
	if o.reason == apierror.ReasonInFlight && w.request.Login {
		w.deadline = w.entered.Add(loginSlotWait)
	}
	if !now.Before(w.deadline) || o.isDelay && o.until.After(w.deadline) {
		return w.refusal(now)
	}
	switch {
	case o.reason == apierror.ReasonInFlight:
		w.share.getInLine()
	case o.reason == apierror.ReasonUpstream && !o.isDelay:
		w.paced = true
	}
	if w.reason != o.reason {
		w.reason = o.reason
		w.request.Trace.BeginWait(o.reason)
	}
	return nil
}

func (w *waiter) refusal(now time.Time) error {
	switch w.obstacle.reason {
	case apierror.ReasonRate:
		return w.unpaid.slowest.refusal(w.unpaid.slowest.interval())
	case apierror.ReasonInFlight:
		return errNoSlot
	}
	wait := w.obstacle.until.Sub(now)
	return apierror.New(http.StatusTooManyRequests, apierror.ReasonUpstream,
		"Too many requests: the cloud has asked this user to slow down. Try again in %s s.", apierror.Seconds(wait)).After(wait)
}
