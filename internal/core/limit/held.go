package limit

import (
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/metrics"
)

// Bounds on waiting requests. Strangers get half of the room, so that users always find some.
const (
	maxHeldPerOwner = 1024
	maxHeld         = 8192
)

// Held counts the requests that are waiting. The zero value is ready.
type Held struct {
	mu      sync.Mutex
	total   int
	byOwner map[string]int
}

// Enter admits one more waiting request, or refuses it.
func (h *Held) Enter(owner string, verified bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byOwner[owner] >= maxHeldPerOwner || h.total >= maxHeld || !verified && h.total >= maxHeld/2 {
		return apierror.New(http.StatusTooManyRequests, metrics.ReasonHeld,
			"Too many requests are already waiting their turn. Send fewer at once.").After(time.Second)
	}
	if h.byOwner == nil {
		h.byOwner = map[string]int{}
	}
	h.total++
	h.byOwner[owner]++
	return nil
}

// Leave undoes Enter.
func (h *Held) Leave(owner string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.total--
	if h.byOwner[owner]--; h.byOwner[owner] == 0 {
		delete(h.byOwner, owner)
	}
}
