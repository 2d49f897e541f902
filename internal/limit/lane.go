package limit

import (
	"math"
	"strings"
	"time"
)

// lane is those of one owner's waiting requests that draw on the same buckets, so that
// any of them can take any turn. Only its next turn is ever booked. A long lane
// thus delays another, here or in another replica, by one turn at most.
type lane struct {
	charges []charge
	waiters int
	// next is the turn that comes at due. It is nil until it has been booked.
	next    *turn
	due     time.Time
	booking bool

	// served numbers the reads that have gone, and latest has each service's last number.
	served int
	latest map[string]int
}

// joinLane refuses a request that has too many ahead of it to make its deadline.
func (q *queue) joinLane(w *waiter, now time.Time) error {
	first := w.unpaid
	var names strings.Builder
	for _, c := range first.charges {
		names.WriteString(c.key.String() + "\n")
	}
	key := names.String()
	joined := q.lanes[key]
	if joined == nil {
		joined = &lane{due: now.Add(first.wait), latest: map[string]int{}}
	}
	w.follows = q.hasCallFor(w)
	wait := max(joined.due.Sub(now), 0)
	if !w.follows {
		wait += time.Duration(q.ahead(w, joined)) * first.slowest.interval()
	}
	if wait > w.deadline.Sub(now) {
		return first.slowest.refusal(wait)
	}
	joined.charges = first.charges // a reload may have changed their rates
	joined.waiters++
	q.lanes[key], w.lane = joined, joined
	return nil
}

// ahead is about how many of a lane's turns would go to others before w.
func (q *queue) ahead(w *waiter, in *lane) int {
	writes, reads := 0, map[string]int{}
	for _, other := range q.waiters {
		switch {
		case other.lane != in || other.follows:
		case other.read:
			reads[other.service()]++
		default:
			writes++
		}
	}
	if !w.read {
		return writes
	}
	rounds := 1 + reads[w.service()]
	count := min(writes, rounds*maxWritesInARow)
	for _, ofService := range reads {
		count += min(ofService, rounds)
	}
	return count
}

// bookTurns gets each lane its next turn, and drops the lanes that are empty.
func (l *Limiter) bookTurns(owner string, q *queue) {
	for key, each := range q.lanes {
		switch {
		case each.booking:
		case each.waiters == 0:
			delete(q.lanes, key)
			if each.next != nil {
				go l.refund(*each.next)
			}
		case each.next == nil:
			each.booking = true
			go l.bookNext(owner, each, each.charges)
		}
	}
}

func (l *Limiter) bookNext(owner string, of *lane, charges []charge) {
	booked := l.book(charges, math.MaxInt64)
	l.mu.Lock()
	defer l.mu.Unlock()
	of.next, of.due, of.booking = &booked.turn, time.Now().Add(booked.wait), false
	l.serve(owner)
}

// lastServed orders reads: the service that has waited longest for a turn comes first.
// A read with no lane has its turn, and is before them all.
func (in *lane) lastServed(read *waiter) int {
	if in == nil {
		return 0
	}
	return in.latest[read.service()]
}

func (in *lane) noteServed(read *waiter) {
	if in != nil {
		in.served++
		in.latest[read.service()] = in.served
	}
}

func (w *waiter) service() string { return w.request.Route.Endpoint.Type }
