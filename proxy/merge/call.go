package merge

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// call is what a batch asks the cloud. The zero value is the leader's own request.
type call struct {
	// ids has one id for a single read, and several for a list.
	ids []string
	// check is as it stood when the call left.
	check check
}

// planCall chooses the call for a batch of reads by id.
func planCall(b *batch, c check) call {
	var ids []string
	for _, member := range b.members {
		if !slices.Contains(ids, member.id) {
			ids = append(ids, member.id)
		}
	}
	switch {
	case len(ids) <= 1:
	case c.sample == nil || c.failed():
		ids = ids[:1]
	case !c.agreed && !slices.Contains(ids, c.sample.id):
		ids = append(ids[:min(len(ids), maxBatch-1)], c.sample.id)
	}
	return call{ids, c}
}

func (c call) isList() bool { return len(c.ids) > 1 }

// asksFor reports whether the call's answer concerns a member.
func (c call) asksFor(m *member) bool { return m.id == "" || slices.Contains(c.ids, m.id) }

// request makes the call from the leader's request.
func (c call) request(leader *http.Request) *http.Request {
	if len(c.ids) == 0 {
		return leader
	}
	req := leader.Clone(leader.Context())
	delete(req.Header, "Accept-Encoding") // the answer is read here
	req.URL.Opaque, req.URL.RawPath = "", ""
	collection := path.Dir(req.URL.Path)
	if c.isList() {
		req.URL.Path, req.URL.RawQuery = collection, "id="+strings.Join(c.ids, "&id=")
	} else {
		req.URL.Path = collection + "/" + c.ids[0]
	}
	return req
}
