package limit

import (
	"crypto/sha256"
	"time"
)

const (
	// maxCalls of a capped group are in flight at once. That is a few more than
	// Terraform sends by default, so such a run never waits for the cap.
	maxCalls = 12
	// maxCallWeight is the most that a call counts for, at one for each read that it answers.
	maxCallWeight = 4
	// maxCapWait is how long a read waits for one of those calls to end. Then it goes all the same.
	maxCapWait = time.Second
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
	for _, w := range q.waiters {
		if w == leader || !w.isInGroupOf(leader) || now.Before(w.notBefore) {
			continue
		}
		if w.Merged = read.Take(w.request.Group.Read); w.Merged && leader.weight < maxCallWeight {
			l.countCall(&leader.Pass, +1)
		}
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

// countCall changes the weight of a call, if its group is capped.
func (l *Limiter) countCall(p *Pass, change int) {
	group := &p.request.Group
	if !group.Capped {
		return
	}
	p.weight += change
	if l.calls[group.Key] += change; l.calls[group.Key] == 0 {
		delete(l.calls, group.Key)
	}
}
