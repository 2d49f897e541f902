package limit

import (
	"slices"
	"sort"
	"time"

	"github.com/osproxy/osproxy/proxy/request"
)

// maxWritesInARow keeps an endless stream of writes from starving the reads.
const maxWritesInARow = 4

// waiter is a held request's place in a queue.
type waiter struct {
	service string
	read    bool
	arrived time.Time
	// ready is closed when the request may go.
	ready chan struct{}
	// turn is what a rate limiter has booked for it by then.
	turn Turn
}

func newWaiter(d *request.Description) *waiter {
	return &waiter{service: d.Service(), read: request.IsRead(d.Method), arrived: d.Arrived, ready: make(chan struct{})}
}

// queue orders one user's held requests: writes first, then reads by turns
// across services. The zero value is empty.
type queue struct {
	writes line
	// reads has a line for each service. The first is served next, and none is empty.
	reads        []line
	writesInARow int
}

// line is oldest first, so a request that is sent again keeps its place.
type line []*waiter

func (l line) with(w *waiter) line {
	place := sort.Search(len(l), func(i int) bool { return l[i].arrived.After(w.arrived) })
	return slices.Insert(l, place, w)
}

func (q *queue) empty() bool { return len(q.writes) == 0 && len(q.reads) == 0 }

// lineOf returns the index in reads of a service's line, or -1.
func (q *queue) lineOf(service string) int {
	return slices.IndexFunc(q.reads, func(l line) bool { return l[0].service == service })
}

func (q *queue) push(w *waiter) {
	switch i := q.lineOf(w.service); {
	case !w.read:
		q.writes = q.writes.with(w)
	case i < 0:
		q.reads = append(q.reads, line{w})
	default:
		q.reads[i] = q.reads[i].with(w)
	}
}

// pop removes the request whose turn it is. The queue must not be empty.
func (q *queue) pop() *waiter {
	readIsDue := len(q.reads) > 0 && q.writesInARow >= maxWritesInARow
	if len(q.writes) > 0 && !readIsDue {
		return q.popWrite()
	}
	q.writesInARow = 0
	served := q.reads[0]
	q.reads = q.reads[1:]
	if len(served) > 1 {
		q.reads = append(q.reads, served[1:])
	}
	return served[0]
}

func (q *queue) popWrite() *waiter {
	w := q.writes[0]
	q.writes = q.writes[1:]
	q.writesInARow++
	return w
}

// remove reports whether w was still waiting.
func (q *queue) remove(w *waiter) bool {
	if place := slices.Index(q.writes, w); place >= 0 {
		q.writes = slices.Delete(q.writes, place, place+1)
		return true
	}
	i := q.lineOf(w.service)
	if i < 0 {
		return false
	}
	place := slices.Index(q.reads[i], w)
	if place < 0 {
		return false
	}
	q.reads[i] = slices.Delete(q.reads[i], place, place+1)
	if len(q.reads[i]) == 0 {
		q.reads = slices.Delete(q.reads, i, i+1)
	}
	return true
}

// ahead is about how many of the waiting requests would go before w, if it were pushed.
func (q *queue) ahead(w *waiter) int {
	if !w.read {
		return len(q.writes)
	}
	rounds := 1
	if i := q.lineOf(w.service); i >= 0 {
		rounds += len(q.reads[i])
	}
	count := min(len(q.writes), rounds*maxWritesInARow)
	for _, reads := range q.reads {
		count += min(len(reads), rounds)
	}
	return count
}
