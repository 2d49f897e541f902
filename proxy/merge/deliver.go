package merge

import (
	"crypto/sha256"
	"errors"
	"net/http"
	"path"
	"slices"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy/request"
)

// deliver gives each member its result of a batch's call.
func (m *Merger) deliver(b *batch, members []*member, resp *http.Response, err error) {
	var resultOf func(*member) result
	switch {
	case errors.Is(err, request.ErrWouldHold): // the cloud has throttled the call
		resultOf = forAll(result{step: again})
	case err != nil:
		resultOf = afterError(b, err)
	case b.call.isList():
		resultOf = m.afterList(b, resp)
	default:
		resultOf = m.afterSingle(b, members, resp)
	}
	answered := 0
	for _, member := range members {
		outcome := result{step: again, turnLost: true}
		if err != nil || b.call.asksFor(member) {
			outcome = resultOf(member)
		}
		if outcome.resp != nil {
			answered++
			outcome.savedCall = answered > 1
		}
		member.result <- outcome
	}
}

func forAll(r result) func(*member) result { return func(*member) result { return r } }

// afterError shares a failure to reach the cloud. A refusal is the leader's alone: others may have more time.
func afterError(b *batch, err error) func(*member) result {
	_, refused := errors.AsType[*apierror.Error](err)
	return func(member *member) result {
		if member == b.leader || b.isSealed() && !refused {
			return result{err: err}
		}
		return result{step: again}
	}
}

// afterSingle shares the answer to one URL, if it is a small JSON document or a failure.
func (m *Merger) afterSingle(b *batch, members []*member, resp *http.Response) func(*member) result {
	leaderWaits := slices.Contains(members, b.leader)
	var whole *answer
	onlyLeader := leaderWaits && len(members) == 1 && b.leader.id == ""
	if !onlyLeader && (request.IsJSON(resp.Header) || isFailure(resp)) {
		var err error
		whole, err = readAnswer(resp, maxShared)
		if err != nil {
			return forAll(result{err: err})
		}
	}
	if len(b.call.ids) == 1 && resp.StatusCode == http.StatusOK {
		othersWait := slices.ContainsFunc(members, func(other *member) bool { return !b.call.asksFor(other) })
		m.takeSample(b, whole, othersWait)
	}
	if whole != nil {
		return share(b, whole)
	}
	if !leaderWaits {
		_ = resp.Body.Close() // nobody reads it
	}
	return func(member *member) result {
		if member == b.leader {
			return result{resp: resp}
		}
		return result{step: alone, turnLost: true}
	}
}

func share(b *batch, whole *answer) func(*member) result {
	return func(member *member) result {
		if member != b.leader && whole.allowsRetryBy(request.From(member.req.Context()).Deadline) {
			return result{step: again}
		}
		return result{resp: whole.response()}
	}
}

// takeSample keeps a single read for the next list to be compared with.
func (m *Merger) takeSample(b *batch, whole *answer, othersWait bool) {
	var taken *sample
	if whole != nil && !whole.hasValidator() {
		taken = parseSample(whole.body, b.call.ids[0], projectOf(b))
	}
	m.checks.update(b.key, func(c *check) {
		switch {
		case c.agreed:
		case taken != nil:
			c.sample = taken
		case othersWait:
			c.countFailure()
		}
	})
}

// afterList gives each member its object. After any surprise, the cloud answers them itself.
func (m *Merger) afterList(b *batch, resp *http.Response) func(*member) result {
	giveUp := func(change func(*check), next step) func(*member) result {
		m.checks.update(b.key, change)
		return forAll(result{step: next, turnLost: true})
	}
	limit := maxShared * len(b.call.ids)
	if isFailure(resp) {
		limit = maxShared
	}
	whole, err := readAnswer(resp, limit)
	if whole == nil && err == nil {
		_ = resp.Body.Close() // it is too large
	}
	switch {
	case whole == nil:
		return giveUp((*check).countFailure, singly)
	case whole.status == http.StatusTooManyRequests:
		return share(b, whole)
	case isFailure(resp) && b.call.check.agreed:
		m.checks.update(b.key, (*check).restart) // in case it is only lists that fail
		return share(b, whole)
	case whole.status != http.StatusOK:
		return giveUp((*check).countFailure, singly)
	}

	objects, err := parseList(whole.body, path.Base(path.Dir(b.leader.req.URL.Path)), b.call.ids)
	if err != nil {
		return giveUp((*check).fail, singly)
	}
	// Neutron shows the fields that policy allows for a list's first item, which can depend on its project.
	for _, o := range objects {
		if o.project() != projectOf(b) {
			return giveUp((*check).countFailure, singly)
		}
	}
	sample := b.call.check.sample
	if !b.call.check.agreed {
		switch listed, found := objects[sample.id]; {
		case !found || listed.Revision != sample.revision:
			return giveUp((*check).restart, again) // it has changed since it was read
		case sha256.Sum256(listed.text) != sample.digest:
			return giveUp((*check).fail, singly)
		}
	}
	m.checks.update(b.key, func(c *check) {
		if !b.call.check.agreed {
			c.sample, c.agreed = sample, true
		}
		if len(objects) == len(b.call.ids) && !c.failed() {
			c.failures = 0
		}
	})
	return split(whole, objects, sample.envelope)
}

func split(list *answer, objects map[string]object, around envelope) func(*member) result {
	for _, name := range []string{"Etag", "Last-Modified", "Content-Location"} {
		delete(list.header, name)
	}
	return func(member *member) result {
		o, found := objects[member.id]
		if !found || len(o.text) > maxShared {
			return result{step: singly, turnLost: true, unlisted: !found}
		}
		single := answer{http.StatusOK, list.header, around.wrap(o)}
		return result{resp: single.response()}
	}
}

func projectOf(b *batch) string { return request.From(b.ctx).Identity.Project.ID }
