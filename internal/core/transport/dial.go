package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/proxy"

	"github.com/osproxy/osproxy/internal/core/urls"
)

const dialTimeout = 10 * time.Second

func (t *Transport) dial(ctx context.Context, target *url.URL) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	via, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, err
	}
	socket, stream, err := t.reach(ctx, address(target), via)
	if err != nil {
		return nil, err
	}
	if stream, err = t.secure(ctx, stream, target); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return newConn(t, origin{target.Scheme, target.Host}, socket, stream), nil
}

// reach connects to address, through HTTPS_PROXY if via is set.
func (t *Transport) reach(ctx context.Context, to string, via *url.URL) (socket, stream net.Conn, err error) {
	var dialer proxy.ContextDialer = &net.Dialer{}
	switch {
	case via == nil:
	case via.Scheme == "http" || via.Scheme == "https":
		if socket, err = dialer.DialContext(ctx, "tcp", address(via)); err != nil {
			return nil, nil, err
		}
		if stream, err = t.tunnel(ctx, socket, to, via); err != nil {
			_ = socket.Close()
		}
		return socket, stream, err
	default:
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, nil, err
		}
		dialer = socks.(proxy.ContextDialer)
	}
	socket, err = dialer.DialContext(ctx, "tcp", to)
	return socket, socket, err
}

func (t *Transport) tunnel(ctx context.Context, socket net.Conn, to string, via *url.URL) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	stream, err := t.secure(ctx, socket, via)
	if err != nil {
		return nil, err
	}
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		req.SetBasicAuth(via.User.Username(), password)
		req.Header = http.Header{"Proxy-Authorization": req.Header["Authorization"]}
	}
	if err := req.Write(stream); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(bufio.NewReader(stream), req) // the body is the tunnel, so it stays open
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy %s answered %d", via.Host, resp.StatusCode)
	}
	return stream, err
}

// secure adds verified TLS to a connection to an https URL.
func (t *Transport) secure(ctx context.Context, stream net.Conn, to *url.URL) (net.Conn, error) {
	if to.Scheme != "https" {
		return stream, nil
	}
	settings := t.tls.Clone()
	settings.ServerName = to.Hostname()
	secured := tls.Client(stream, settings)
	return secured, secured.HandshakeContext(ctx)
}

func address(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), urls.PortOf(u))
}
