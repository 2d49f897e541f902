package limit

import (
	"slices"
	"sort"
	"time"
)

// maxWritesInARow keeps an endless stream of writes from starving the reads.
const maxWritesInARow = 4

// queue has one owner's waiting requests.
type queue struct {
	// waiters is oldest first, so a request that is sent again keeps its place.
	waiters []*waiter
	lanes   map[string]*lane
	// timer serves the queue when an obstacle or a deadline ends.
	timer *time.Timer
}

// enqueue adds a request to its owner's queue, unless its turn lies past its deadline.
func (l *Limiter) enqueue(w *waiter, now time.Time) error {
	q := l.queues[w.owner]
	if q == nil {
		q = &queue{lanes: map[string]*lane{}}
	}
	if w.unpaid != nil {
		if err := q.joinLane(w, now); err != nil {
			return err
		}
	}
	place := sort.Search(len(q.waiters), func(i int) bool { return q.waiters[i].request.Arrived.After(w.request.Arrived) })
	q.waiters = slices.Insert(q.waiters, place, w)
	w.entered, w.decided = now, make(chan struct{})
	l.waiting++
	l.meters.Waiting.Add(1)
	if owner := w.owner; q.timer == nil {
		l.queues[owner] = q
		q.timer = time.AfterFunc(time.Hour, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.serve(owner)
		})
	}
	return nil
}

// serve lets go each of an owner's requests that can, and refuses those that are out of time.
// It is called after anything that may have removed an obstacle.
func (l *Limiter) serve(owner string) {
	q := l.queues[owner]
	if q == nil {
		return
	}
	now := time.Now()
	for w := l.next(q, now); w != nil; w = l.next(q, now) {
		l.take(w, now)
		l.merge(q, w, now)
		l.dismiss(q, func(other *waiter) bool { return other == w || other.Merged })
	}
	wake := now.Add(time.Hour)
	l.dismiss(q, func(w *waiter) bool {
		if w.err = w.keepWaiting(now); w.err != nil {
			return true
		}
		if wake = earlier(wake, w.deadline); !w.obstacle.until.IsZero() {
			wake = earlier(wake, w.obstacle.until)
		}
		return false
	})
	l.bookTurns(owner, q)
	if len(q.waiters) == 0 && len(q.lanes) == 0 {
		q.timer.Stop()
		delete(l.queues, owner)
	} else {
		q.timer.Reset(wake.Sub(now))
	}
}

// next brings every obstacle up to date, and chooses among the requests that have
// none: writes first, then reads by service in rotation. It returns nil if all must wait.
func (l *Limiter) next(q *queue, now time.Time) *waiter {
	var write, read *waiter
	for _, w := range q.waiters {
		switch w.obstacle = l.obstacleOf(w, now); {
		case w.obstacle.reason != "":
		case !w.read && write == nil:
			write = w
		case w.read && (read == nil || w.lane.lastServed(w) < read.lane.lastServed(read)):
			read = w
		}
	}
	switch {
	case read == nil:
		return write
	case write != nil && read.overtaken < maxWritesInARow:
		read.overtaken++
		return write
	}
	read.lane.noteServed(read)
	return read
}

// dismiss ends the wait of the requests for which isDecided is true.
func (l *Limiter) dismiss(q *queue, isDecided func(*waiter) bool) {
	q.waiters = slices.DeleteFunc(q.waiters, func(w *waiter) bool {
		if !isDecided(w) {
			return false
		}
		if w.lane != nil {
			w.lane.waiters--
		}
		if w.err != nil || w.Merged {
			l.slots.leave(w.share)
		}
		l.waiting--
		l.meters.Waiting.Add(-1)
		w.request.Trace.EndWait()
		close(w.decided)
		return true
	})
}
