package merge

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/osproxy/osproxy/proxy/request"
)

const (
	// maxBatch is the most reads in a batch, and the most ids in a list call. Its URL then has about 4 KiB.
	maxBatch = 100
	// maxIdentical is the most reads of one URL in a batch. It is above what clients run side
	// by side. With more, a flood would be answered in bursts that delay other users.
	maxIdentical = 16
)

// batch is the reads that wait for one call.
type batch struct {
	key     key
	leader  *member
	trace   *request.Trace // the leader's
	members []*member      // those that still wait

	// ctx is the call's. It ends when the last member leaves.
	ctx    context.Context
	cancel context.CancelFunc

	// closed is closed when the call leaves, or fails before that.
	closed chan struct{}
	sealed atomic.Bool
	call   call // once sealed
}

type batchKey struct{}

func (b *batch) isSealed() bool { return b.sealed.Load() }

func (b *batch) hasRoomFor(newcomer *member) bool {
	identical := 0
	for _, other := range b.members {
		if other.id == newcomer.id {
			identical++
		}
	}
	return len(b.members) < maxBatch && identical < maxIdentical
}

// member is a read in one batch.
type member struct {
	batch  *batch
	req    *http.Request
	id     string
	result chan result // gets one, unless the member has left
}

// result is what a batch leaves a member with.
type result struct {
	step step
	resp *http.Response
	err  error
	// savedCall is set for all but one of the members that a call answers.
	savedCall bool
	// turnLost is set if the call was answered, but not for this member.
	turnLost bool
	// unlisted is set if a list lacked the member's id.
	unlisted bool
}

// step is what a read does next.
type step int

const (
	done   step = iota // resp and err are its answer
	again              // it joins another batch
	singly             // it joins identical reads only, and no list
	alone              // it is sent for itself
)

// join adds a read to the open batch of its kind, or opens one.
func (m *Merger) join(r *read) *member {
	self := &member{req: r.req, id: r.id, result: make(chan result, 1)}
	key := r.key()
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.open[key]
	if b == nil || !b.hasRoomFor(self) {
		b = &batch{key: key, leader: self, trace: r.description().Trace, closed: make(chan struct{})}
		b.ctx, b.cancel = context.WithCancel(context.WithValue(context.WithoutCancel(r.req.Context()), batchKey{}, b))
		m.open[key] = b
	}
	self.batch, b.members = b, append(b.members, self)
	return self
}

// leave takes a member out, and ends the call if nobody waits for it any longer.
func (m *Merger) leave(self *member) {
	b := self.batch
	m.mu.Lock()
	defer m.mu.Unlock()
	b.members = slices.DeleteFunc(b.members, func(other *member) bool { return other == self })
	if len(b.members) == 0 {
		m.stopJoins(b)
		b.cancel()
	}
}

// seal fixes the members of a batch, and what its call asks for.
func (m *Merger) seal(b *batch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopJoins(b)
	if b.leader.id != "" {
		b.call = planCall(b, m.checks.get(b.key))
	}
	b.sealed.Store(true)
	close(b.closed)
}

// finish returns the members that await the result of a call that has ended.
func (m *Merger) finish(b *batch) []*member {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !b.isSealed() {
		m.stopJoins(b)
		close(b.closed)
	}
	members := slices.Clone(b.members)
	// From here on only the leader's client can need the call, to stream a large answer.
	b.members = slices.DeleteFunc(b.members, func(other *member) bool { return other != b.leader })
	return members
}

func (m *Merger) stopJoins(b *batch) {
	if m.open[b.key] == b {
		delete(m.open, b.key)
	}
}
