package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"sync/atomic"
	"time"
)

// A write cannot be repeated, so it takes no connection that a server's
// keep-alive timer (2 s in gunicorn) might be about to close.
const maxIdleTimeForWrite = time.Second

var (
	errReplay   = fmt.Errorf("the connection broke: %w", io.ErrUnexpectedEOF)
	errSurplus  = errors.New("the upstream had sent an answer that nobody asked for")
	errSwitched = errors.New("the upstream switched protocols unasked")
)

// attempt is one request on one connection.
type attempt struct {
	transport *Transport
	request   *http.Request
	upload    *upload
	trace     httptrace.ClientTrace

	conn   net.Conn // once there is one
	socket *socket  // under conn
	reused bool
	// The socket's counts, as they were before the request.
	readBefore, writtenBefore int64

	answered, surplus atomic.Bool
}

type attemptKey struct{}

func attemptOf(ctx context.Context) *attempt { return ctx.Value(attemptKey{}).(*attempt) }

// refuseReplay is http.Transport's Proxy, the one hook that can stop it from trying again. By
// itself it would repeat a POST that has an Idempotency-Key, and a read on every idle connection.
func refuseReplay(req *http.Request) (*url.URL, error) {
	a := attemptOf(req.Context())
	switch {
	case a.socket == nil:
		return nil, nil
	case a.socket.stalled.Load():
		return nil, os.ErrDeadlineExceeded
	}
	return nil, errReplay
}

func (a *attempt) run() (*http.Response, error) {
	req, err := a.prepare()
	if err != nil {
		return nil, err
	}
	resp, err := a.transport.pool.RoundTrip(req)
	if err == nil {
		if err = a.check(resp); err != nil {
			_ = a.socket.Close()
			_ = resp.Body.Close()
		}
	}
	if err != nil {
		return nil, a.upload.explain(a.alertOr(err))
	}
	a.upload.permit(resp.StatusCode < http.StatusMultipleChoices)
	if resp.StatusCode == http.StatusSwitchingProtocols {
		a.socket.idle.Lift() // a console may be silent for hours
	}
	resp.Request = a.request
	return resp, nil
}

// prepare returns the request as http.Transport gets it.
func (a *attempt) prepare() (req *http.Request, err error) {
	a.trace.GotConn, a.trace.GotFirstResponseByte = a.gotConn, a.gotAnswer
	ctx := context.WithValue(a.request.Context(), attemptKey{}, a)
	if isStreamed(a.request) {
		a.upload = newUpload(a)
		a.trace.Got100Continue = func() { a.upload.permit(true) }
	}
	req = a.request.WithContext(httptrace.WithClientTrace(ctx, &a.trace))
	req.ProtoMajor, req.ProtoMinor = 1, 1 // or 100 Continue is not reported
	if a.upload != nil {
		req.Body = a.upload
	} else if hasBody(req) {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return a.transport.addressed(req)
}

// gotConn closes a connection that is unfit, so that nothing is written to it.
func (a *attempt) gotConn(got httptrace.GotConnInfo) {
	s := socketOf(got.Conn)
	a.conn, a.socket, a.reused = got.Conn, s, got.Reused
	a.readBefore, a.writtenBefore = s.read.Load(), s.written.Load()
	s.idle.Renew()
	if !got.Reused {
		return
	}
	mayBeClosing := got.IdleTime > maxIdleTimeForWrite && !isRepeatable(a.request)
	if mayBeClosing || s.epoch != a.transport.epoch.Load() || !quiet(s.Conn) {
		_ = s.Close()
	}
}

// gotAnswer notices an answer that had arrived before its request. http.Transport
// does so too, but only if no request takes the connection first.
func (a *attempt) gotAnswer() {
	a.answered.Store(true)
	if a.socket.read.Load() == a.readBefore {
		a.surplus.Store(true)
		_ = a.socket.Close()
	}
}

func (a *attempt) check(resp *http.Response) error {
	switch {
	case a.surplus.Load():
		return errSurplus
	case resp.StatusCode < http.StatusContinue,
		resp.StatusCode == http.StatusSwitchingProtocols && a.request.Header["Upgrade"] == nil:
		return errSwitched
	}
	return nil
}

// alertOr returns the alert with which the server ended TLS, if it did. http.Transport
// may have met a failed write first, but a tls.Conn repeats its reader's error.
func (a *attempt) alertOr(err error) error {
	if a.socket == nil {
		return err
	}
	_ = a.socket.Close()
	if _, readErr := a.conn.Read(make([]byte, 1)); IsAlert(readErr) {
		return readErr
	}
	return err
}

// left reports whether the server may have read any of a request that failed with err.
func (a *attempt) left(err error) bool {
	if a.socket == nil {
		return false
	}
	wrote := a.socket.closeAndCount() != a.writtenBefore
	turnedDown := !a.reused && !a.answered.Load() && refusedHandshake(err)
	// A streamed body cannot be read again, so its request must not pass for unsent.
	return wrote && !turnedDown || a.upload.begun()
}

// unanswered reports whether the connection ended with no word on this request, and not by a stall.
func (a *attempt) unanswered() bool {
	return (!a.answered.Load() || a.surplus.Load()) && !a.socket.stalled.Load()
}
