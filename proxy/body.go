package proxy

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/core/transport"
)

const (
	// maxKeptBody is the largest body that is kept, so that its request can be sent again.
	maxKeptBody = 64 << 10
	// smallBodyTime is how long a client may take over a body that is kept.
	smallBodyTime = 30 * time.Second
	// lingerTime is how long a client that is still sending gets to notice its answer.
	lingerTime = time.Second
)

// upload is the client's body. The transport may still be reading it when the
// handler is done, which net/http forbids, so end shuts it off.
type upload struct {
	body    io.Reader
	control *http.ResponseController
	silence transport.Silence
	whole   atomic.Bool

	mu    sync.Mutex
	ended bool
}

func (x *exchange) watchUpload() {
	if x.r.ContentLength != 0 {
		x.upload = &upload{body: x.r.Body, control: http.NewResponseController(x.w)}
		x.upload.silence.Limit, x.upload.silence.SetDeadline = x.Upstream.IdleTimeout, x.upload.control.SetReadDeadline
	}
}

// keepBody reads a body of a known, small size. That also lets net/http notice
// a client that leaves while its request is held.
func (x *exchange) keepBody(limit int64) error {
	if x.upload == nil {
		return nil
	}
	if x.r.ContentLength < 0 || x.r.ContentLength > limit || x.r.Header["Expect"] != nil {
		_ = x.upload.control.EnableFullDuplex() // Swift answers a bulk upload while it arrives; HTTP/2 needs no asking
		return nil
	}
	return x.readBody(limit)
}

// readBody reads up to one byte more than limit.
func (x *exchange) readBody(limit int64) (err error) {
	if x.upload == nil {
		return nil
	}
	_ = x.upload.control.SetReadDeadline(time.Now().Add(min(smallBodyTime, x.Upstream.IdleTimeout))) // a closed connection fails the read
	if x.body, err = io.ReadAll(io.LimitReader(x.r.Body, limit+1)); err != nil {
		return fmt.Errorf("%w: %w", transport.ErrBody, err)
	}
	if int64(len(x.body)) <= limit {
		x.upload = nil
		delete(x.r.Header, "Expect")
	}
	return nil
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.whole.Load():
		return 0, io.EOF
	case u.ended:
		return 0, http.ErrBodyReadAfterClose
	}
	u.silence.Renew()
	n, err := u.body.Read(p)
	u.whole.Store(err == io.EOF)
	return n, err
}

// unfinished reports whether the client may have more to send.
func (u *upload) unfinished() bool { return u != nil && !u.whole.Load() }

func (u *upload) end() {
	if !u.unfinished() {
		return
	}
	u.silence.End(lingerTime)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended = true
}
