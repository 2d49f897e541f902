package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

const maxHeaderBytes = 256 << 10

var (
	errHeaderTooLong = errors.New("the answer's headers exceed 256 KiB")
	errSwitched      = errors.New("the upstream switched protocols unasked")
)

// conn carries one request at a time.
type conn struct {
	pool      *Transport
	origin    origin
	socket    net.Conn
	stream    net.Conn // socket, under TLS
	forwarder *url.URL // the HTTP_PROXY at the other end, if any
	in        *bufio.Reader
	out       *bufio.Writer
	close     func()
	readable  int64 // bytes, before the headers are too long
	idle      IdleDeadline
	idleSince time.Time
	answered  bool // a byte has come since the request began
}

func newConn(pool *Transport, to origin, socket, stream net.Conn) *conn {
	c := &conn{pool: pool, origin: to, socket: socket, stream: stream}
	c.idle.Timeout, c.idle.Set = pool.idleTimeout, socket.SetDeadline
	c.close = func() { _ = socket.Close() }
	c.in, c.out = bufio.NewReader(c), bufio.NewWriter(c)
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	if c.readable <= 0 {
		return 0, errHeaderTooLong
	}
	c.idle.Renew()
	n, err := c.stream.Read(p)
	c.readable -= int64(n)
	c.answered = c.answered || n > 0
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.idle.Renew()
	return c.stream.Write(p)
}

// ReadFrom spares an upload from passing through the small write buffer.
func (c *conn) ReadFrom(body io.Reader) (int64, error) {
	return io.Copy(struct{ io.Writer }{c}, body)
}

func (c *conn) roundTrip(req *http.Request) (*http.Response, error) {
	c.answered = false
	a := &answer{conn: c, unwatch: context.AfterFunc(req.Context(), c.close)}
	var err error
	if req.Body == nil || req.GetBody != nil {
		err = c.write(req)
	} else {
		a.upload = startUpload(c, req)
	}
	var resp *http.Response
	if err == nil {
		resp, err = c.readHeader(req, a.upload)
	}
	if err != nil {
		a.release(false)
		return nil, a.upload.explain(err)
	}
	a.body, a.reusable = resp.Body, !resp.Close
	if resp.Body == http.NoBody {
		a.release(true)
	} else {
		resp.Body = a
	}
	return resp, nil
}

// hadBeenClosed reports whether a round trip shows that the server had given the connection up while it was idle.
func (c *conn) hadBeenClosed(req *http.Request, resp *http.Response, err error) bool {
	if err == nil {
		return resp.StatusCode == http.StatusRequestTimeout // some servers say so as they close
	}
	return !c.answered && !errors.Is(err, os.ErrDeadlineExceeded) && req.Context().Err() == nil
}

func (c *conn) write(req *http.Request) error {
	if c.forwarder != nil {
		req = forwarded(req, c.forwarder)
	}
	if err := req.Write(c.out); err != nil {
		return err
	}
	return c.out.Flush()
}

func (c *conn) readHeader(req *http.Request, u *upload) (*http.Response, error) {
	c.readable = maxHeaderBytes
	for {
		resp, err := http.ReadResponse(c.in, req)
		switch {
		case err != nil:
			return nil, err
		case resp.StatusCode == http.StatusSwitchingProtocols || resp.StatusCode < http.StatusContinue:
			return nil, errSwitched
		case resp.StatusCode == http.StatusContinue:
			u.permit(true)
		case resp.StatusCode >= http.StatusOK:
			u.permit(resp.StatusCode < http.StatusMultipleChoices)
			c.readable = math.MaxInt64
			return resp, nil
		}
	}
}

// answer is a response's body. At its end the connection goes back to the pool.
type answer struct {
	conn     *conn
	body     io.Reader
	upload   *upload
	unwatch  func() bool
	reusable bool
	ended    error
}

func (a *answer) Read(p []byte) (int, error) {
	if a.ended != nil {
		return 0, a.ended
	}
	n, err := a.body.Read(p)
	if err != nil {
		a.release(err == io.EOF)
		a.ended = err
	}
	return n, err
}

func (a *answer) Close() error {
	if a.ended == nil {
		a.release(false)
		a.ended = http.ErrBodyReadAfterClose
	}
	return nil
}

func (a *answer) release(whole bool) {
	a.upload.permit(false)
	if a.unwatch() && whole && a.reusable && a.upload.sent() && a.conn.in.Buffered() == 0 {
		a.conn.pool.keep(a.conn)
	} else {
		a.conn.close()
	}
}

func (t *Transport) dial(ctx context.Context, target *url.URL) (*conn, error) {
	via, err := t.proxyFor(&http.Request{URL: target})
	if err != nil {
		return nil, err
	}
	to := origin{target.Scheme, target.Host}
	// Proxies often allow CONNECT to port 443 alone, so plain HTTP is forwarded, not tunnelled.
	if via != nil && isWebProxy(via) && target.Scheme == "http" {
		socket, err := dialProxy(ctx, via, t.tls)
		if err != nil {
			return nil, err
		}
		c := newConn(t, to, socket, socket)
		c.forwarder = via
		return c, nil
	}
	socket, err := dialVia(ctx, target, via, t.tls)
	if err != nil {
		return nil, err
	}
	if target.Scheme == "http" {
		return newConn(t, to, socket, socket), nil
	}
	settings := t.tls.Clone()
	settings.ServerName = target.Hostname()
	t.pin(settings, target.Host)
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	stream := tls.Client(socket, settings)
	if err := stream.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return newConn(t, to, socket, stream), nil
}

// forwarded is a request as an HTTP_PROXY takes it: with its whole URL, and the proxy's password.
func forwarded(req *http.Request, via *url.URL) *http.Request {
	req = req.Clone(req.Context())
	req.URL.Opaque = "//" + req.URL.Host + cmp.Or(req.URL.Opaque, req.URL.EscapedPath())
	Authorise(req.Header, via)
	return req
}
