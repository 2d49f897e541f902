package limit

import (
	"maps"
	"slices"
)

// slots cap the requests that await an answer from each service. One owner gets
// three quarters of a service's slots at most, and that owner's reads three quarters of those.
type slots struct {
	capacity int // 0 is no cap
	pools    map[Service]*pool
}

// pool is one service's slots.
type pool struct {
	taken  int
	shares map[string]*share // by owner
	// line has the owners that wait for a slot, in the order of their turns.
	line []*share
}

// share is one owner's part of a pool.
type share struct {
	pool  *pool
	owner string
	// requests counts those that wait too.
	requests, taken, takenByReads int
	inLine                        bool
}

// join returns an owner's share, for a request that must leave it again.
func (s *slots) join(service Service, owner string) *share {
	p := s.pools[service]
	if p == nil {
		p = &pool{shares: map[string]*share{}}
		s.pools[service] = p
	}
	joined := p.shares[owner]
	if joined == nil {
		joined = &share{pool: p, owner: owner}
		p.shares[owner] = joined
	}
	joined.requests++
	return joined
}

func (s *slots) leave(left *share) {
	if left == nil {
		return
	}
	if left.requests--; left.requests == 0 {
		left.leaveLine()
		delete(left.pool.shares, left.owner)
	}
}

// sweep forgets the services that nobody is using.
func (s *slots) sweep() {
	maps.DeleteFunc(s.pools, func(_ Service, p *pool) bool { return len(p.shares) == 0 })
}

func (s *slots) hasFree(p *pool) bool { return s.capacity == 0 || p.taken < s.capacity }

func (s *slots) hasRoom(in *share, read bool) bool {
	ownersShare := max(1, s.capacity*3/4)
	readsShare := max(1, ownersShare*3/4)
	return s.capacity == 0 || s.hasFree(in.pool) && in.taken < ownersShare && (!read || in.takenByReads < readsShare)
}

func (s *share) take(read bool) { s.count(read, +1) }

// free also ends the owner's turn.
func (s *share) free(read bool) {
	s.count(read, -1)
	if s.inLine {
		s.leaveLine()
		s.getInLine()
	}
}

func (s *share) count(read bool, change int) {
	s.pool.taken += change
	s.taken += change
	if read {
		s.takenByReads += change
	}
}

func (s *share) getInLine() {
	if !s.inLine {
		s.inLine, s.pool.line = true, append(s.pool.line, s)
	}
}

func (s *share) leaveLine() {
	if s.inLine {
		place := slices.Index(s.pool.line, s)
		s.inLine, s.pool.line = false, slices.Delete(s.pool.line, place, place+1)
	}
}

// offerSlots serves the owners in a pool's line while it has free slots. One that needs more goes to the back.
func (l *Limiter) offerSlots(p *pool) {
	for range len(p.line) {
		if len(p.line) == 0 || !l.slots.hasFree(p) {
			return
		}
		first := p.line[0]
		first.leaveLine()
		l.serve(first.owner)
	}
}
