package limit

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// Bounds on held requests. Those without a user get half of the room, so that users always find some.
const (
	maxHeldPerOwner = 1024
	maxHeld         = 8192
)

var errTooManyHeld = apierror.New(http.StatusTooManyRequests, apierror.ReasonHeld,
	"Too many requests are already waiting their turn. Send fewer at once.").After(time.Second)

// Holder is where every held request waits. It counts and bounds them.
type Holder struct {
	metrics *metrics.Metrics

	mu      sync.Mutex
	total   int
	byOwner map[string]int
}

// NewHolder returns a Holder that the limiters of one proxy share.
func NewHolder(m *metrics.Metrics) *Holder { return &Holder{metrics: m, byOwner: map[string]int{}} }

// Wait holds the request that ctx describes. It returns true when ready yields,
// and false at until. It fails if the client leaves, or if too many are held.
func (h *Holder) Wait(ctx context.Context, reason string, ready <-chan struct{}, until time.Time) (bool, error) {
	longest := time.Until(until)
	if longest <= 0 {
		return false, nil
	}
	d := request.From(ctx)
	if d.BeforeHold != nil {
		if err := d.BeforeHold(); err != nil {
			return false, err
		}
	}
	owner, verified := d.Owner()
	if !h.enter(owner, verified) {
		return false, errTooManyHeld
	}
	defer h.leave(owner)
	defer d.Trace.Hold(reason)()
	select {
	case <-ready:
		return true, nil
	case <-time.After(longest):
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// wouldRefuse spares a flood the cost of getting ready to wait.
func (h *Holder) wouldRefuse(d *request.Description) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.isFull(d.Owner())
}

func (h *Holder) isFull(owner string, verified bool) bool {
	room := maxHeld
	if !verified {
		room = maxHeld / 2
	}
	return h.byOwner[owner] >= maxHeldPerOwner || h.total >= room
}

func (h *Holder) enter(owner string, verified bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.isFull(owner, verified) {
		return false
	}
	h.total++
	h.byOwner[owner]++
	h.metrics.Held.Inc()
	return true
}

func (h *Holder) leave(owner string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.metrics.Held.Dec()
	h.total--
	h.byOwner[owner]--
	if h.byOwner[owner] == 0 {
		delete(h.byOwner, owner)
	}
}
