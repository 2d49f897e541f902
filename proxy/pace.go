package proxy

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/internal/core/limit"
	"github.com/osproxy/osproxy/internal/core/transport"
)

// maxShortWait is for logins and object storage, whose clients give up at 10 s.
const maxShortWait = 8 * time.Second

// pace holds the request until its turn, or refuses it.
func (x *exchange) pace() (limit.Ticket, error) {
	objects, maxWait := x.Route.Endpoint.HoldsObjects(), x.Limits.MaxWait
	if x.Login || objects {
		maxWait = min(maxWait, maxShortWait)
	}
	x.Discovery = !objects && transport.IsRead(x.Method) && isVersionDocument(x.Route.Local())
	ticket, err := x.limiter.Reserve(&x.Request, maxWait)
	if x.observing() {
		x.observe(ticket.Wait, err)
		return ticket, nil
	}
	x.deadline = x.start.Add(maxWait)
	if ticket.Wait > 0 {
		if _, err = x.hold(x.r.Context(), nil, time.Now().Add(ticket.Wait)); err != nil {
			x.limiter.Refund(ticket)
		}
	}
	return ticket, err
}

func isVersionDocument(path string) bool {
	segment := strings.TrimPrefix(path, "/")
	return segment == "" || strings.IndexByte(segment, '/') < 0 && catalog.IsVersion(segment)
}

// hold is where every request waits. It returns true if ready yields before until.
func (x *exchange) hold(ctx context.Context, ready <-chan struct{}, until time.Time) (bool, error) {
	began := time.Now()
	if !until.After(began) {
		return false, nil
	}
	owner, verified := x.Owner()
	if err := x.held.Enter(owner, verified); err != nil {
		return false, err
	}
	x.metrics.Held.Inc()
	defer func() {
		x.held.Leave(owner)
		x.metrics.Held.Dec()
		x.waited += time.Since(began)
	}()
	select {
	case <-ready:
		return true, nil
	case <-time.After(until.Sub(began)):
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// observe reports what the limits would have done.
func (x *exchange) observe(wait time.Duration, refusal error) {
	outcome := "would_hold"
	if refused, ok := errors.AsType[*apierror.Error](refusal); ok {
		outcome = "would_refuse"
		x.metrics.WouldRefuse.WithLabelValues(refused.Reason).Inc()
	} else if wait == 0 {
		return
	}
	x.metrics.Paced(x.payer(), outcome)
	x.observedLogs.Do(func() {
		x.log.Warn("observe mode let a request past a limit", "outcome", outcome, "user", x.payer(), "address", x.Address, "service", x.service())
	})
}

// payer is the name of the user whose bucket the request draws on, if any.
func (x *exchange) payer() string {
	if _, verified := x.Owner(); !verified {
		return ""
	}
	return x.Identity.User.String()
}
