package limit

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy/request"
)

// loginSlotWait replaces a login's short deadline. Keystone checks few passwords
// a second, and without the proxy a crowd of logins would wait there as long.
const loginSlotWait = time.Minute

// ConcurrencyLimiter caps the requests that await an answer from each service.
// One owner gets three quarters of a service's slots at most, and that owner's
// reads three quarters of those. Owners take turns at the slots that are freed.
type ConcurrencyLimiter struct {
	holder *Holder

	mu       sync.Mutex
	capacity int // 0 is no cap
	pools    map[Service]*pool
}

// Service is one service on one origin.
type Service struct{ origin, serviceType string }

// ServiceOf returns the service that a request goes to.
func ServiceOf(d *request.Description) Service { return Service{d.Route.Site.ID, d.Service()} }

// pool is one service's slots.
type pool struct {
	taken   int
	byOwner map[string]usage
	// queues has the owners with held requests, in the order of their turns.
	queues []*ownerQueue
}

type usage struct{ all, reads int }

type ownerQueue struct {
	queue
	owner string
}

// Slot is a request's right to be in flight.
type Slot struct {
	pool  *pool
	owner string
	read  bool
}

// NewConcurrencyLimiter returns a limiter that has no cap until it is resized.
func NewConcurrencyLimiter(holder *Holder) *ConcurrencyLimiter {
	return &ConcurrencyLimiter{holder: holder, pools: map[Service]*pool{}}
}

// Resize sets the slots of every service. Zero is no cap.
func (c *ConcurrencyLimiter) Resize(capacity int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.capacity = capacity
	for _, p := range c.pools {
		p.serve(capacity)
	}
}

// Acquire holds a request until it has a slot, which the caller must Release.
func (c *ConcurrencyLimiter) Acquire(ctx context.Context, d *request.Description) (Slot, error) {
	slot, w := c.takeOrEnqueue(d)
	if w == nil {
		return slot, nil
	}
	deadline := d.Deadline
	if d.Login != nil {
		deadline = time.Now().Add(loginSlotWait)
	}
	_, err := c.holder.Wait(ctx, apierror.ReasonInFlight, w.ready, deadline)
	served := !c.dequeue(slot, w)
	switch {
	case err != nil && served:
		c.Release(slot)
		return Slot{}, err
	case err != nil:
		return Slot{}, err
	case !served:
		return Slot{}, apierror.New(http.StatusTooManyRequests, apierror.ReasonInFlight,
			"Too many requests are waiting for this service to answer. Try again, or send fewer at once.").After(time.Second)
	}
	return slot, nil
}

// Release frees a slot.
func (c *ConcurrencyLimiter) Release(slot Slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := slot.pool
	p.count(slot.owner, slot.read, -1)
	if i := p.queueOf(slot.owner); i >= 0 {
		p.endTurn(i)
	}
	p.serve(c.capacity)
}

// Sweep forgets the services that nobody is using.
func (c *ConcurrencyLimiter) Sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for service, p := range c.pools {
		if p.taken == 0 && len(p.queues) == 0 {
			delete(c.pools, service)
		}
	}
}

// takeOrEnqueue returns a waiter if the slot is not the request's yet.
func (c *ConcurrencyLimiter) takeOrEnqueue(d *request.Description) (Slot, *waiter) {
	service := ServiceOf(d)
	owner, _ := d.Owner()
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pools[service]
	if p == nil {
		p = &pool{byOwner: map[string]usage{}}
		c.pools[service] = p
	}
	slot := Slot{pool: p, owner: owner, read: request.IsRead(d.Method)}
	if p.hasRoom(c.capacity, owner, slot.read) {
		p.count(owner, slot.read, +1)
		return slot, nil
	}
	i := p.queueOf(owner)
	if i < 0 {
		i = len(p.queues)
		p.queues = append(p.queues, &ownerQueue{owner: owner})
	}
	w := newWaiter(d)
	p.queues[i].push(w)
	return slot, w
}

// dequeue reports whether w was still waiting.
func (c *ConcurrencyLimiter) dequeue(slot Slot, w *waiter) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := slot.pool
	i := p.queueOf(slot.owner)
	if i < 0 || !p.queues[i].remove(w) {
		return false
	}
	if p.queues[i].empty() {
		p.endTurn(i)
	}
	return true
}

func (p *pool) hasRoom(capacity int, owner string, read bool) bool {
	if capacity == 0 {
		return true
	}
	ownersShare := max(1, capacity*3/4)
	readsShare := max(1, ownersShare*3/4)
	used := p.byOwner[owner]
	return p.taken < capacity && used.all < ownersShare && (!read || used.reads < readsShare)
}

func (p *pool) count(owner string, read bool, change int) {
	p.taken += change
	used := p.byOwner[owner]
	used.all += change
	if read {
		used.reads += change
	}
	if used.all == 0 {
		delete(p.byOwner, owner)
	} else {
		p.byOwner[owner] = used
	}
}

func (p *pool) queueOf(owner string) int {
	return slices.IndexFunc(p.queues, func(q *ownerQueue) bool { return q.owner == owner })
}

// endTurn moves a queue to the back, or drops it if it is empty.
func (p *pool) endTurn(i int) {
	q := p.queues[i]
	p.queues = slices.Delete(p.queues, i, i+1)
	if !q.empty() {
		p.queues = append(p.queues, q)
	}
}

// serve gives the free slots to held requests.
func (p *pool) serve(capacity int) {
	for i := 0; i < len(p.queues) && (capacity == 0 || p.taken < capacity); {
		q := p.queues[i]
		var w *waiter
		switch {
		case p.hasRoom(capacity, q.owner, true):
			w = q.pop()
		case p.hasRoom(capacity, q.owner, false) && len(q.writes) > 0:
			w = q.popWrite()
		default:
			i++
			continue
		}
		p.count(q.owner, w.read, +1)
		close(w.ready)
		p.endTurn(i)
	}
}
