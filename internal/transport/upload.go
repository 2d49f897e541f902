package transport

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"
)

// ErrBody marks a failure to read the request's own body, which is no fault of the upstream.
var ErrBody = errors.New("the request's body broke off")

var errUnwanted = errors.New("the upstream answered without asking for the body")

// continueTimeout is how long an upstream may ignore Expect: 100-continue.
const continueTimeout = time.Second

// upload is a streamed body, whose answer may come early. A nil upload stands for any other.
type upload struct {
	attempt   *attempt
	expecting bool
	permitted chan bool

	asked, read, whole atomic.Bool
	broken             atomic.Pointer[error]
}

func newUpload(a *attempt) *upload {
	expecting := strings.EqualFold(a.request.Header.Get("Expect"), "100-continue")
	return &upload{attempt: a, expecting: expecting, permitted: make(chan bool, 1)}
}

func (u *upload) Read(p []byte) (int, error) {
	if !u.asked.Swap(true) && u.expecting && !u.awaitPermit() {
		return 0, errUnwanted
	}
	u.read.Store(true)
	n, err := u.attempt.request.Body.Read(p)
	if err == io.EOF {
		u.whole.Store(true)
	} else if err != nil {
		u.broken.Store(&err)
	}
	return n, err
}

// awaitPermit stands in for http.Transport's own wait, which sends a refused body to keep the connection.
func (u *upload) awaitPermit() bool {
	select {
	case wanted := <-u.permitted:
		return wanted
	case <-u.attempt.socket.closed:
		return false
	case <-time.After(continueTimeout):
		return true
	}
}

// Close delays the news that the upstream took no more of the body until its answer
// has been read. http.Transport would drop that answer, which says why.
func (u *upload) Close() error {
	if u.asked.Load() && !u.whole.Load() && u.broken.Load() == nil {
		<-u.attempt.socket.closed
	}
	return nil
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

func (u *upload) begun() bool { return u != nil && u.read.Load() }

// explain prefers the cause of a failure to its effect.
func (u *upload) explain(err error) error {
	if u != nil && u.broken.Load() != nil {
		return fmt.Errorf("%w: %w", ErrBody, *u.broken.Load())
	}
	return err
}
