// Package merge answers reads that wait together with one call to the cloud.
//
// The limiter offers a read that is about to go the others of its group. The read
// makes one call for those that it takes. They have all arrived by then, so no
// answer is older than its request. One that the call does not answer waits again.
package merge

import (
	"errors"
	"net/http"
	"path"
	"time"

	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/proxy/request"
)

// Why a read must wait again.
var (
	// ErrUnanswered: its call has ended with nothing for it. Unmerged, it would have had its own turn by now.
	ErrUnanswered = errors.New("the merged call had no answer for this read")
	// ErrThrottled: the cloud has throttled the call that another read made.
	ErrThrottled = errors.New("the merged call was throttled")
)

// Read is a GET that may share a call. One value serves for all its tries.
type Read struct {
	checks *Checks
	req    *http.Request

	// id and listKey are set if a list may answer it.
	id      string
	listKey limit.GroupKey
	// maxIDs is the largest list that it may be in.
	maxIDs int
	// alone is set once its answer has turned out to be none that can be shared.
	alone bool
	// unlisted is set once a list has lacked its id.
	unlisted bool

	// What its present try has come to. Only the read that makes the call writes these.
	call      *call
	resp      *http.Response
	savedCall bool
}

// NewRead returns nil for a request that is never merged. A user's own data is the caller's to leave out.
func NewRead(req *http.Request, checks *Checks) *Read {
	d := request.From(req.Context())
	if req.Method != http.MethodGet || req.Body != nil || req.Header["Range"] != nil || d.Identity.User.ID == "" {
		return nil
	}
	r := &Read{checks: checks, req: req}
	if isListable(req) {
		collection, id := path.Split(req.URL.Path)
		r.id, r.listKey, r.maxIDs = id, keyOf(req, "list", collection), maxReads
	}
	return r
}

// Group begins a try, and says which reads it may share a call with.
func (r *Read) Group() limit.Group {
	r.call, r.resp = nil, nil
	if r.alone {
		return limit.Group{}
	}
	if r.maxIDs > 1 {
		if c := r.checks.get(r.listKey); !c.failed() {
			r.description().Trace.Listable.Store(true)
			return limit.Group{Key: r.listKey, Size: min(r.maxIDs, c.maxIDs), Capped: c.isPromising(), Read: r}
		}
	}
	r.maxIDs = 1
	return limit.Group{Key: keyOf(r.req, "identical", r.req.URL.RequestURI()), Size: maxIdentical, Read: r}
}

// Take implements limit.Read.
func (r *Read) Take(waiting limit.Read) bool {
	if r.call == nil {
		r.call = newCall(r)
	}
	return r.call.take(waiting.(*Read))
}

// Send makes the call for this read and those that it has taken.
func (r *Read) Send(send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	if r.call == nil && r.maxIDs > 1 && r.checks.get(r.listKey).sample == nil {
		r.call = newCall(r)
	}
	if r.call == nil {
		return r.finish(send(r.req))
	}
	defer close(r.call.done)
	resp, err := send(r.call.request())
	return r.finish(r.call.deliver(resp, err))
}

// Await returns the answer to a read that another has taken.
func (r *Read) Await() (*http.Response, error) {
	defer r.description().Trace.InCloud.AddSince(time.Now())
	select {
	case <-r.req.Context().Done():
		return nil, r.req.Context().Err()
	case <-r.call.done:
	}
	if r.call.throttled {
		return nil, ErrThrottled
	}
	return r.finish(r.result())
}

func (r *Read) result() (*http.Response, error) {
	if r.resp == nil {
		return nil, ErrUnanswered
	}
	r.description().Trace.Merged.Store(r.savedCall)
	return r.resp, nil
}

func (r *Read) finish(resp *http.Response, err error) (*http.Response, error) {
	if r.unlisted && err == nil && resp.StatusCode == http.StatusOK {
		r.checks.update(r.listKey, (*check).countFailure) // the list left out an object that exists
	}
	return resp, err
}

func (r *Read) description() *request.Description { return request.From(r.req.Context()) }
