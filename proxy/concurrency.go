package proxy

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/request"
)

// uploadSlotTime is how long a request keeps its slot while its body is still being sent, which may take hours.
const uploadSlotTime = 2 * time.Second

// limitConcurrency caps the requests that await an answer from one service.
func (l *limits) limitConcurrency(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		slot, err := l.concurrency.Acquire(req.Context(), request.From(req.Context()))
		if err != nil {
			return nil, transport.Unsent(err)
		}
		if request.IsStreamed(req) {
			return sendStreamed(next, req, func() { l.concurrency.Release(slot) })
		}
		defer l.concurrency.Release(slot)
		return next.RoundTrip(req)
	})
}

// sendStreamed calls release once: at the answer, or as soon as the request turns out to be a long upload.
func sendStreamed(next http.RoundTripper, req *http.Request, release func()) (*http.Response, error) {
	release = sync.OnceFunc(release)
	defer release()
	longUpload := time.AfterFunc(uploadSlotTime, release)
	defer longUpload.Stop()
	timed := *req
	timed.Body = timedUpload{req.Body, longUpload}
	return next.RoundTrip(&timed)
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
