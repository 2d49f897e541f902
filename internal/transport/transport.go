// Package transport builds the program's HTTP/1.1 clients. http.Transport keeps
// the connections. This package adds what a proxy of passwords needs of it: no
// write is sent twice, and a failure says whether the request ever left.
package transport

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	maxIdlePerOrigin = 256
	maxIdleInAll     = 512
	maxIdleTime      = 50 * time.Second
	maxHeaderBytes   = 256 << 10
)

// Options is what a Transport is made from. All are optional.
type Options struct {
	// TLS defaults to the system's roots.
	TLS *tls.Config
	// Pin may change how one new connection's certificate is verified. host has a port unless that is the default.
	Pin func(settings *tls.Config, host string)
	// IdleTimeout ends a request whose server is silent for so long. Zero waits for ever.
	IdleTimeout time.Duration
	// Direct ignores HTTP_PROXY and HTTPS_PROXY.
	Direct bool
	// SingleUse closes each connection after its request, so that the Transport needs no Close.
	SingleUse bool
}

// Transport is an http.RoundTripper that neither asks for compression nor undoes it.
// A request with GetBody is read through that; any other body is streamed. The
// request's own Body is never closed, so that one that has not left can be sent again.
type Transport struct {
	options  Options
	proxyFor func(*http.Request) (*url.URL, error)
	pool     *http.Transport
	// epoch counts the calls of Close. A connection of an earlier one takes no new request.
	epoch atomic.Int64
}

// New returns a Transport.
func New(o Options) *Transport {
	if o.TLS == nil {
		o.TLS = &tls.Config{}
	}
	t := &Transport{options: o, proxyFor: usersProxy}
	if o.Direct {
		t.proxyFor = http.ProxyURL(nil)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return t.connect(ctx, attemptOf(ctx).request.URL)
	}
	t.pool = &http.Transport{
		Proxy:                  refuseReplay,
		DialContext:            dial,
		DialTLSContext:         dial,
		DisableCompression:     true,
		DisableKeepAlives:      o.SingleUse,
		MaxIdleConns:           maxIdleInAll,
		MaxIdleConnsPerHost:    maxIdlePerOrigin,
		IdleConnTimeout:        maxIdleTime,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	return t
}

// RoundTrip implements http.RoundTripper. It alone decides what is sent again.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for mayRepeat := isRepeatable(req); ; {
		a := &attempt{transport: t, request: req}
		resp, err := a.run()
		if err == nil {
			return resp, nil
		}
		connectionsFault := a.reused && req.Context().Err() == nil
		switch left := a.left(err); {
		case !left && connectionsFault: // which is closed now, so this ends with a new one at the latest
		case !left:
			return nil, Unsent(err)
		case mayRepeat && connectionsFault && a.unanswered():
			mayRepeat = false
		default:
			return nil, err
		}
	}
}

// Close closes the idle connections, and lets no later request use a busy one.
// The Transport still works, on new connections.
func (t *Transport) Close() {
	t.epoch.Add(1)
	t.pool.CloseIdleConnections()
}

// IsRead reports whether a request with this method may be repeated whatever became of it.
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

func isRepeatable(req *http.Request) bool { return IsRead(req.Method) && !hasBody(req) }

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

func isStreamed(req *http.Request) bool { return hasBody(req) && req.GetBody == nil }
