// Package merge answers reads that are held at the same time with one call to the cloud.
//
// A read that would be held opens a batch, or joins an open one. The read that
// opened it, the leader, waits for a turn and makes the call for all. The batch
// is sealed just before the call leaves, so no answer is older than its request.
package merge

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

// Wait holds a request until ready is closed, which it reports, or until a time.
// It fails if the client leaves, or if too many requests are held.
type Wait func(ctx context.Context, reason string, ready <-chan struct{}, until time.Time) (bool, error)

// Merger is two stages: Join goes above those that hold requests, and Seal below them.
type Merger struct {
	wait      Wait
	holdsData func(catalog.Route) bool
	checks    checks

	mu   sync.Mutex // also guards the members of every batch
	open map[key]*batch
}

// New returns a Merger. It leaves alone the routes whose answers are a user's own data.
func New(wait Wait, holdsData func(catalog.Route) bool) *Merger {
	return &Merger{wait: wait, holdsData: holdsData, open: map[key]*batch{}}
}

// Join puts the reads that would be held into batches. Any other request just passes.
func (m *Merger) Join(next http.RoundTripper) http.RoundTripper { return &joinStage{m, next} }

// Seal closes a batch to newcomers, and turns its leader's request into the call for all.
func (m *Merger) Seal(next http.RoundTripper) http.RoundTripper { return &sealStage{m, next} }

type joinStage struct {
	*Merger
	next http.RoundTripper
}

func (s *joinStage) RoundTrip(req *http.Request) (*http.Response, error) {
	d := request.From(req.Context())
	if req.Method != http.MethodGet || req.Body != nil || d.Identity.User.ID == "" {
		return s.next.RoundTrip(req)
	}
	d.Trace.Mergeable.Store(true)
	resp, err := s.next.RoundTrip(req)
	d.Trace.Mergeable.Store(false)
	switch {
	case !errors.Is(err, request.ErrWouldHold):
		return resp, err
	case s.holdsData(d.Route) || req.Header["Range"] != nil:
		return s.next.RoundTrip(req)
	}
	return s.merge(newRead(req))
}

// merge takes a held read through as many batches as it needs to get an answer.
func (s *joinStage) merge(r *read) (*http.Response, error) {
	var unlisted bool
	for {
		// A read waits out its own delay outside any batch, which it would hold up.
		if _, err := s.wait(r.req.Context(), apierror.ReasonUpstream, nil, r.description().Trace.DelayEnd()); err != nil {
			return nil, err
		}
		if err := r.req.Context().Err(); err != nil {
			return nil, err
		}
		if r.id != "" && s.checks.get(r.listKey).failed() {
			r.id = ""
		}
		outcome := s.await(s.join(r))
		if outcome.turnLost {
			r.extendDeadline()
		}
		switch outcome.step {
		case done:
			if unlisted && outcome.err == nil && outcome.resp.StatusCode == http.StatusOK {
				s.checks.update(r.listKey, (*check).countFailure) // the list left out an object that exists
			}
			r.description().Trace.Merged.Store(outcome.savedCall)
			return outcome.resp, outcome.err
		case singly:
			r.id, unlisted = "", outcome.unlisted
		case alone:
			return s.next.RoundTrip(r.req)
		case again:
		}
	}
}

// await returns a member's result.
func (s *joinStage) await(self *member) result {
	if self == self.batch.leader {
		return s.lead(self.batch)
	}
	return s.follow(self)
}

// lead makes a batch's call. That outlasts the leader's client, for as long as any member waits.
func (s *joinStage) lead(b *batch) result {
	ctx := b.leader.req.Context()
	context.AfterFunc(ctx, func() { s.leave(b.leader) })
	resp, err := s.next.RoundTrip(b.leader.req.WithContext(b.ctx))
	b.trace.Mergeable.Store(false)
	members := s.finish(b)
	s.deliver(b, members, resp, err)
	if !slices.Contains(members, b.leader) {
		return result{err: ctx.Err()}
	}
	return <-b.leader.result
}

// follow waits for the call that another read makes.
func (s *joinStage) follow(self *member) result {
	b, ctx := self.batch, self.req.Context()
	d := request.From(ctx)
	d.Trace.Rule.Store(b.trace.Rule.Load())
	closed, err := s.wait(ctx, apierror.ReasonRate, b.closed, d.Deadline)
	d.Trace.Rule.Store(b.trace.Rule.Load()) // the leader may not have been held yet
	if !closed && (err != nil || !b.isSealed()) {
		s.leave(self)
		if err != nil {
			return result{err: err}
		}
		return result{step: alone} // out of time: the stages below say why
	}
	if b.isSealed() {
		d.Trace.Sent.Store(true)
		defer d.Trace.InCloud.AddSince(time.Now())
	}
	select {
	case outcome := <-self.result:
		return outcome
	case <-ctx.Done():
		s.leave(self)
		return result{err: ctx.Err()}
	}
}

type sealStage struct {
	*Merger
	next http.RoundTripper
}

func (s *sealStage) RoundTrip(req *http.Request) (*http.Response, error) {
	b, ok := req.Context().Value(batchKey{}).(*batch)
	if !ok {
		return s.next.RoundTrip(req)
	}
	if !b.isSealed() {
		s.seal(b)
		// If the cloud throttles the call, its reads form a new batch, which is open while it is held.
		b.trace.Mergeable.Store(true)
	}
	return s.next.RoundTrip(b.call.request(req))
}
