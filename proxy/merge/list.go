package merge

import (
	"crypto/sha256"
	"errors"
	"net/http"
	"path"

	"github.com/osproxy/osproxy/internal/transport"
)

// splitInto is how many smaller calls the reads of a failed list go in. After a second failure they go singly.
const splitInto = 8

// deliverList gives each read its object. After any surprise, the cloud answers them itself.
func (c *call) deliverList(resp *http.Response, err error) {
	var list *answer
	if err == nil {
		if resp.StatusCode == http.StatusOK {
			list, _ = readAnswer(resp, maxShared*len(c.ids)) // one that breaks off has failed like any other
		}
		if list == nil {
			_ = resp.Body.Close()
		}
	}
	switch {
	case list != nil:
		if objects := c.verify(list); objects != nil {
			c.split(list, objects)
		}
	case c.leader.req.Context().Err() != nil:
	case errors.Is(err, transport.ErrUnsent):
		c.limitIDs(1)
	default:
		c.updateCheck(func(ch *check) { ch.avoidSize(len(c.ids)) })
		c.limitIDs(len(c.ids) / splitInto)
	}
}

// verify returns the objects of a list, or nil if it is of no use.
func (c *call) verify(list *answer) map[string]object {
	giveUp := func(change func(*check), maxIDs int) map[string]object {
		c.updateCheck(change)
		c.limitIDs(maxIDs)
		return nil
	}
	objects, err := parseList(list.body, path.Base(path.Dir(c.leader.req.URL.Path)), c.ids)
	if err != nil {
		return giveUp((*check).fail, 1)
	}
	// Neutron shows the fields that policy allows for a list's first item, which can depend on its project.
	for _, o := range objects {
		if o.project() != c.project() {
			return giveUp((*check).countFailure, 1)
		}
	}
	if sample := c.check.sample; !c.check.agreed {
		switch listed, found := objects[sample.id]; {
		case !found || listed.Revision != sample.revision:
			return giveUp((*check).restart, maxReads) // it has changed since it was read
		case sha256.Sum256(listed.text) != sample.digest:
			return giveUp((*check).fail, 1)
		}
		c.updateCheck(func(ch *check) { ch.sample, ch.agreed = sample, true })
	}
	return objects
}

func (c *call) split(list *answer, objects map[string]object) {
	for _, name := range []string{"Etag", "Last-Modified", "Content-Location"} {
		delete(list.header, name)
	}
	for _, r := range c.reads {
		if o, found := objects[r.id]; found && !o.differsInLists() && len(o.text) <= maxShared {
			c.answer(r, &answer{http.StatusOK, list.header, c.check.sample.envelope.wrap(o)})
		} else {
			r.maxIDs, r.unlisted = 1, !found
		}
	}
	switch complete := len(objects) == len(c.ids); {
	case complete && c.answered == 0:
		c.updateCheck((*check).countFailure)
	case complete:
		c.updateCheck((*check).countSuccess)
	}
}

// limitIDs keeps the call's reads out of larger lists from now on.
func (c *call) limitIDs(most int) {
	for _, r := range c.reads {
		r.maxIDs = min(r.maxIDs, most)
	}
}
