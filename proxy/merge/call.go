package merge

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	// maxReads share a call. The URL of a list then has about 4 KiB.
	maxReads = 100
	// maxIdentical is the most reads of one URL in a call. It is above what clients run side
	// by side. With more, a flood would be answered in bursts that delay other users.
	maxIdentical = 16
)

// call is one request to the cloud for several reads, or for a sample. It ends if
// its leader's client leaves, and the others then wait again.
type call struct {
	leader *Read
	reads  []*Read // the leader first
	// ids has more than one for a list, and readsOf counts the reads of each.
	ids     []string
	readsOf map[string]int
	maxIDs  int
	// check is as it stood when the call left. It is nil unless the leader waited for a list.
	check *check

	// done is closed when each read has its answer, or has been told how to go on.
	done      chan struct{}
	throttled bool
	answered  int
}

func newCall(leader *Read) *call {
	c := &call{leader: leader, readsOf: map[string]int{}, maxIDs: 1, done: make(chan struct{})}
	if leader.maxIDs > 1 {
		c.check = new(leader.checks.get(leader.listKey))
		c.maxIDs = c.check.room()
	}
	c.take(leader)
	return c
}

func (c *call) take(r *Read) bool {
	identical := c.readsOf[r.id]
	if len(c.reads) == maxReads || identical == maxIdentical {
		return false
	}
	if identical == 0 {
		maxIDs := min(c.maxIDs, r.maxIDs)
		if len(c.ids) >= maxIDs {
			return false
		}
		c.ids, c.maxIDs = append(c.ids, r.id), maxIDs
	}
	c.readsOf[r.id]++
	c.reads, r.call = append(c.reads, r), c
	return true
}

func (c *call) isList() bool { return len(c.ids) > 1 }

func (c *call) isSample() bool { return c.check != nil && c.check.sample == nil }

// request makes the call from the leader's request.
func (c *call) request() *http.Request {
	if !c.isList() && !c.isSample() {
		return c.leader.req
	}
	req := c.leader.req.Clone(c.leader.req.Context())
	delete(req.Header, "Accept-Encoding") // the answer is read here
	if c.isList() {
		if !c.check.agreed && !slices.Contains(c.ids, c.check.sample.id) {
			c.ids = append(c.ids, c.check.sample.id)
		}
		req.URL.Opaque, req.URL.RawPath = "", ""
		req.URL.Path, req.URL.RawQuery = path.Dir(req.URL.Path), "id="+strings.Join(c.ids, "&id=")
	}
	return req
}

// deliver gives the other reads their part of the cloud's answer, and returns the leader's.
func (c *call) deliver(resp *http.Response, err error) (*http.Response, error) {
	if _, c.throttled = limit.Throttled(resp); c.throttled {
		return resp, nil // the limiter knows, and decides for the others
	}
	if c.isList() {
		c.deliverList(resp, err)
		return c.leader.result()
	}
	if len(c.reads) == 1 && !c.isSample() {
		return resp, err
	}
	var whole *answer
	if err == nil && request.IsJSON(resp.Header) {
		whole, err = readAnswer(resp, maxShared)
	}
	if c.leader.req.Context().Err() != nil && err != nil {
		return nil, err
	}
	if c.isSample() {
		c.takeSample(err == nil && resp.StatusCode == http.StatusOK, whole)
	}
	for _, r := range c.reads {
		if r.alone = whole == nil; !r.alone {
			c.answer(r, whole)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case whole == nil:
		return resp, nil
	}
	return c.leader.result()
}

func (c *call) answer(r *Read, whole *answer) {
	r.resp, r.savedCall = whole.response(), c.answered > 0
	c.answered++
}

// takeSample keeps a single read for the next list to be compared with.
func (c *call) takeSample(found bool, whole *answer) {
	var taken *sample
	if found && whole != nil && !whole.hasValidator() {
		taken = parseSample(whole.body, c.leader.id, c.project())
	}
	c.updateCheck(func(ch *check) {
		switch {
		case ch.sample != nil:
		case taken != nil:
			ch.sample = taken
		case found:
			ch.countFailure()
		default:
			ch.missed = true
		}
	})
}

func (c *call) updateCheck(change func(*check)) { c.leader.checks.update(c.leader.listKey, change) }

func (c *call) project() string { return c.leader.description().Identity.Project.ID }
