package transport

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// ErrBody marks a failure to read the request's own body, which is no fault of the upstream.
var ErrBody = errors.New("the request's body broke off")

var errUnwanted = errors.New("the upstream answered without asking for the body")

// continueTimeout is how long an upstream may ignore Expect: 100-continue.
const continueTimeout = time.Second

// upload writes a request beside the goroutine that reads the answer, which
// may come early. A nil upload stands for a request that is already written.
type upload struct {
	conn      *conn
	body      io.Reader
	expecting bool
	permitted chan bool
	done      atomic.Bool
	broken    atomic.Pointer[error]
}

func startUpload(c *conn, req *http.Request) *upload {
	u := &upload{conn: c, body: req.Body, permitted: make(chan bool, 1)}
	u.expecting = strings.EqualFold(req.Header.Get("Expect"), "100-continue")
	gated := *req
	gated.Body = io.NopCloser(u)
	go func() { u.done.Store(c.write(&gated) == nil) }()
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	if u.expecting {
		u.expecting = false
		select {
		case wanted := <-u.permitted:
			if !wanted {
				return 0, errUnwanted
			}
		case <-time.After(continueTimeout):
		}
	}
	n, err := u.body.Read(p)
	if err != nil && err != io.EOF {
		u.broken.Store(&err)
		u.conn.close() // the upstream must see the cut, not wait for the rest
	}
	return n, err
}

// permit tells a body that awaits 100 Continue whether to go. The first word counts.
func (u *upload) permit(wanted bool) {
	if u != nil {
		select {
		case u.permitted <- wanted:
		default:
		}
	}
}

func (u *upload) sent() bool { return u == nil || u.done.Load() }

// explain prefers the cause of a failure to its effect.
func (u *upload) explain(err error) error {
	if u != nil && u.broken.Load() != nil {
		return fmt.Errorf("%w: %w", ErrBody, *u.broken.Load())
	}
	return err
}
