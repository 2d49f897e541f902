package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/limit"
	"github.com/osproxy/osproxy/internal/core/transport"
)

// maxMaintenanceHold is how long a bare 503 is believed: maintenance often ends early.
const maxMaintenanceHold = 30 * time.Second

// send gets the trip its answer, outlasting the cloud's throttling and its blips until the deadline.
func (t *trip) send() (*http.Response, error) {
	x := t.x
	if x.observing() {
		return t.roundTrip()
	}
	owner, _ := x.Owner()
	lane := limit.Lane{Owner: owner, Upstream: t.route.Site.ID, Service: t.route.Endpoint.Type}
	for failures := 0; ; {
		seat, err := t.board(lane)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", transport.ErrUnsent, err)
		}
		sent := time.Now()
		resp, err := t.roundTripFrom(seat)
		reason := "throttled"
		if throttled, replay := t.heed(lane, sent, resp); throttled && !replay {
			return resp, nil
		} else if !throttled {
			pause, retry := t.retryAfter(failures, resp, err)
			if !retry {
				return resp, err
			}
			if _, abandoned := t.Wait(nil, time.Now().Add(pause)); abandoned != nil {
				return resp, err
			}
			failures, reason = failures+1, "failure"
		}
		discard(resp)
		x.metrics.Retries.WithLabelValues(lane.Service, reason).Inc()
		x.totals.absorbed.Add(1)
	}
}

// board waits until the cloud wants the lane's next request, and has a seat for it.
func (t *trip) board(lane limit.Lane) (*limit.Seat, error) {
	if err := t.x.brakes.Await(lane, t, t.x.deadline); err != nil {
		return nil, err
	}
	return t.x.seats.Take(lane.Upstream, lane.Owner, transport.IsRead(t.request.Method), t, t.x.deadline)
}

// roundTripFrom leaves the seat before any long transfer, either way.
func (t *trip) roundTripFrom(seat *limit.Seat) (*http.Response, error) {
	if t.upload != nil {
		t.x.seats.Leave(seat)
	} else {
		defer t.x.seats.Leave(seat)
	}
	return t.roundTrip()
}

func (t *trip) roundTrip() (*http.Response, error) {
	if t.request.GetBody != nil {
		t.request.Body, _ = t.request.GetBody() // it is in memory
	}
	resp, err := t.x.transport.RoundTrip(t.request)
	t.x.sent = t.x.sent || !errors.Is(err, transport.ErrUnsent)
	if err != nil {
		return nil, err
	}
	if !t.x.holdsData() {
		return t.x.prefetch(resp)
	}
	return resp, nil
}

// heed slows the lane down if the answer asks for that, and says whether to send again.
func (t *trip) heed(lane limit.Lane, sent time.Time, resp *http.Response) (throttled, replay bool) {
	if resp == nil {
		return false, false
	}
	delay, throttled := limit.Pushback(resp)
	if !throttled {
		t.x.brakes.Ease(lane, sent)
		return false, false
	}
	t.x.metrics.Throttled.WithLabelValues(lane.Service).Inc()
	hold, unprocessed := delay, limit.Unprocessed(resp)
	if !unprocessed {
		hold = min(hold, maxMaintenanceHold)
	}
	pause := max(delay, t.x.brakes.Slow(lane, sent, hold))
	resp.Header.Set("Retry-After", apierror.Seconds(pause)) // gophercloud spins on any other spelling
	harmless := unprocessed || transport.IsRead(t.request.Method)
	return true, harmless && t.upload == nil && pause <= time.Until(t.x.deadline)
}

func discard(resp *http.Response) {
	if resp != nil {
		if resp.ContentLength >= 0 {
			_, _ = io.CopyN(io.Discard, resp.Body, 4<<10) // a short one leaves its connection fit for reuse
		}
		_ = resp.Body.Close()
	}
}
