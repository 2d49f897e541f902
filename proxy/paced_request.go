package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/merge"
	"github.com/osproxy/osproxy/proxy/request"
)

// uploadSlotTime is how long a request keeps its slot while its body is still being sent, which may take hours.
const uploadSlotTime = 2 * time.Second

// pacedRequest is one request's way through the limiter to the cloud, over all its tries.
type pacedRequest struct {
	*limit.Request
	limits      *limits
	description *request.Description
	req         *http.Request
	next        http.RoundTripper
	read        *merge.Read // nil unless it may be merged
}

func (l *limits) newPacedRequest(req *http.Request, next http.RoundTripper) *pacedRequest {
	d := request.From(req.Context())
	return &pacedRequest{Request: forLimiter(d), limits: l, description: d, req: req, next: next}
}

// try gets one answer that is the request's own, through as many merged calls as that takes.
func (r *pacedRequest) try() (*http.Response, error) {
	for {
		resp, err := r.waitAndSend()
		switch {
		case errors.Is(err, merge.ErrUnanswered):
			r.HasTurn, r.Deadline = false, time.Now().Add(r.description.Deadline.Sub(r.Arrived))
		case !errors.Is(err, merge.ErrThrottled):
			return resp, err
		}
		if err := r.req.Context().Err(); err != nil {
			return nil, err
		}
	}
}

func (r *pacedRequest) waitAndSend() (*http.Response, error) {
	if r.read != nil {
		r.Group = r.read.Group()
	}
	pass, err := r.limits.limiter.Wait(r.req.Context(), r.Request)
	if err != nil {
		return nil, transport.Unsent(err)
	}
	if pass.Merged {
		return r.read.Await()
	}
	send := func(req *http.Request) (*http.Response, error) { return r.send(pass, req) }
	if request.IsStreamed(r.req) {
		return sendStreamed(send, r.req, pass.Release)
	}
	defer pass.Release()
	if r.read != nil {
		return r.read.Send(send)
	}
	return send(r.req)
}

// send spends a pass. Its turn serves for the request's later tries too.
func (r *pacedRequest) send(pass *limit.Pass, req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if errors.Is(err, transport.ErrUnsent) {
		pass.Refund()
		return nil, err
	}
	r.HasTurn = true
	if err == nil && pass.Answered(resp) {
		r.limits.metrics.Throttled.WithLabelValues(r.description.Service()).Inc()
	}
	return resp, err
}

// sendStreamed calls release once: at the answer, or as soon as the request turns out to be a long upload.
func sendStreamed(send roundTripperFunc, req *http.Request, release func()) (*http.Response, error) {
	release = sync.OnceFunc(release)
	defer release()
	longUpload := time.AfterFunc(uploadSlotTime, release)
	defer longUpload.Stop()
	timed := *req
	timed.Body = timedUpload{req.Body, longUpload}
	return send(&timed)
}

// timedUpload stops a timer when the body ends.
type timedUpload struct {
	io.ReadCloser
	timer *time.Timer
}

func (u timedUpload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err == io.EOF {
		u.timer.Stop()
	}
	return n, err
}
