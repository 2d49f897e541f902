package limit

import (
	"crypto/sha256"
	"time"
)

// Group is the reads that may share a call if they wait together.
type Group struct {
	Key GroupKey
	// Size is how many of them one call is likely to answer.
	Size int
	// Capped makes a read wait while many of the group's calls are in flight.
	Capped bool
	// Read is the one member that this request is.
	Read Read
}

// GroupKey is equal for the reads of a group.
type GroupKey [sha256.Size]byte

// Read is a request that can make a call for others.
type Read interface {
	// Take is offered the group's waiting reads, oldest first, just before its call leaves.
	// It reports whether the call will answer that one too. It must not block.
	Take(waiting Read) bool
}

func (w *waiter) isInGroupOf(other *waiter) bool {
	return w.sends && other.sends && w.request.Group.Key == other.request.Group.Key
}

// merge offers a request that is about to go the others of its group, whatever they wait for but a delay of their own.
func (l *Limiter) merge(q *queue, leader *waiter, now time.Time) {
	read := leader.request.Group.Read
	if read == nil {
		return
	}
	reads := 1
	for _, w := range q.waiters {
		if w != leader && w.isInGroupOf(leader) && !now.Before(w.notBefore) && read.Take(w.request.Group.Read) {
			w.Merged = true
			reads++
		}
	}
	if leader.reason == ReasonMerging && reads >= crowd {
		l.calls.noteCrowd(&leader.request.Group, now)
	}
}

// hasCallFor reports whether the reads that already wait are likely to have room for one more.
func (q *queue) hasCallFor(w *waiter) bool {
	if w.request.Group.Read == nil {
		return false
	}
	members := 0
	for _, other := range q.waiters {
		if other.isInGroupOf(w) {
			members++
		}
	}
	return members%w.request.Group.Size != 0
}
