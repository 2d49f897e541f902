package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
)

// connect returns a new connection on which to send requests for target.
func (t *Transport) connect(ctx context.Context, target *url.URL) (net.Conn, error) {
	epoch := t.epoch.Load()
	raw, err := t.reach(ctx, target)
	if err != nil {
		return nil, err
	}
	socket := t.newSocket(raw, epoch)
	if target.Scheme == "http" {
		return socket, nil
	}
	settings := t.options.TLS.Clone()
	settings.ServerName, settings.NextProtos = target.Hostname(), []string{"http/1.1"}
	if t.options.Pin != nil {
		t.options.Pin(settings, target.Host)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	stream := tls.Client(socket, settings)
	if err := stream.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return stream, nil
}

func (t *Transport) reach(ctx context.Context, target *url.URL) (net.Conn, error) {
	via, err := t.proxyFor((&http.Request{URL: target}).WithContext(ctx))
	switch {
	case err != nil:
		return nil, err
	case forwards(via, target):
		conn, err := dialProxy(ctx, via, t.options.TLS)
		return conn, unreachable(err)
	}
	return dialVia(ctx, target, via, t.options.TLS)
}

// forwards is true of plain HTTP, since proxies often allow CONNECT to port 443 alone.
func forwards(via, target *url.URL) bool {
	return via != nil && isWebProxy(via) && target.Scheme == "http"
}

// addressed returns req as the other end takes it. An HTTP_PROXY wants the whole URL, and its password.
func (t *Transport) addressed(req *http.Request) (*http.Request, error) {
	if req.URL.Scheme != "http" {
		return req, nil
	}
	via, err := t.proxyFor(req)
	if err != nil || !forwards(via, req.URL) {
		return req, err
	}
	req = req.Clone(req.Context())
	req.URL.Opaque = "//" + req.URL.Host + cmp.Or(req.URL.Opaque, req.URL.EscapedPath())
	// Connections are kept by this host. Another client's request for the same URL may take no proxy.
	req.Host, req.URL.Host = cmp.Or(req.Host, req.URL.Host), via.Host
	Authorise(req.Header, via)
	return req, nil
}
