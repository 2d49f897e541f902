// Package transport sends HTTP/1.1 requests to the cloud. net/http writes and
// parses them; this package only keeps the connections. Unlike http.Transport
// it works on the caller's goroutine, which saves a fifth of a request's CPU,
// and it can tell whether a request that failed was ever sent.
package transport

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	maxIdlePerOrigin = 256
	maxIdleTime      = 50 * time.Second
	// A write cannot be repeated, so it takes no connection that a server's
	// keep-alive timer (2 s in gunicorn) might be about to close.
	maxIdleTimeForWrite = time.Second
)

type origin struct{ scheme, authority string }

// Transport is an http.RoundTripper. A request with GetBody is taken to be in
// memory; any other body is streamed while the answer is awaited.
type Transport struct {
	tls         *tls.Config
	pin         Pinner
	proxyFor    func(*http.Request) (*url.URL, error)
	idleTimeout time.Duration

	mu     sync.Mutex
	idle   map[origin][]*conn // oldest first
	closed bool
}

// Pinner may change how the certificate of one host, with its port if that is not the default, is verified.
type Pinner func(settings *tls.Config, host string)

// New returns a Transport that gives up on an upstream that is silent for so long.
func New(config *tls.Config, pin Pinner, idleTimeout time.Duration) *Transport {
	config = config.Clone()
	config.NextProtos = []string{"http/1.1"}
	return &Transport{tls: config, pin: pin, proxyFor: http.ProxyFromEnvironment, idleTimeout: idleTimeout, idle: map[origin][]*conn{}}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	to := origin{req.URL.Scheme, req.URL.Host}
	repeatable := (req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodOptions) && req.Body == nil
	if c := t.take(to, repeatable); c != nil {
		idleSince := c.idleSince // c may be another request's by the end of this one
		resp, err := c.roundTrip(req)
		if !repeatable || !c.hadBeenClosed(req, resp, err) {
			return resp, err
		}
		if resp != nil {
			_ = resp.Body.Close()
		}
		// The server had closed this connection, and so the older ones too.
		t.closeIdle(func(idle *conn) bool { return idle.origin == to && !idle.idleSince.After(idleSince) })
	}
	c, err := t.dial(req.Context(), req.URL)
	if err != nil {
		return nil, Unsent(err)
	}
	return c.roundTrip(req)
}

func (t *Transport) take(to origin, repeatable bool) *conn {
	t.mu.Lock()
	idle := t.idle[to]
	if len(idle) == 0 || !repeatable && time.Since(idle[len(idle)-1].idleSince) > maxIdleTimeForWrite {
		t.mu.Unlock()
		return nil
	}
	c := idle[len(idle)-1]
	t.idle[to] = idle[:len(idle)-1]
	t.mu.Unlock()
	if !repeatable && !quiet(c.socket) {
		c.close()
		return nil
	}
	return c
}

func (t *Transport) keep(c *conn) {
	c.idleSince = time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(t.idle[c.origin]) >= maxIdlePerOrigin {
		c.close()
		return
	}
	t.idle[c.origin] = append(t.idle[c.origin], c)
}

// Sweep closes the connections that have long been idle.
func (t *Transport) Sweep() {
	t.closeIdle(func(c *conn) bool { return time.Since(c.idleSince) > maxIdleTime })
}

// Close closes the idle connections, and each busy one when its request ends.
func (t *Transport) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.closeIdle(func(*conn) bool { return true })
}

func (t *Transport) closeIdle(unwanted func(*conn) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for to, idle := range t.idle {
		t.idle[to] = slices.DeleteFunc(idle, func(c *conn) bool {
			if !unwanted(c) {
				return false
			}
			c.close()
			return true
		})
		if len(t.idle[to]) == 0 {
			delete(t.idle, to)
		}
	}
}
