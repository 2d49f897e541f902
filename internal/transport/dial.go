package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/proxy"

	"github.com/osproxy/osproxy/internal/urls"
)

const dialTimeout = 10 * time.Second

// Dial returns a raw connection to target's host, through the HTTPS_PROXY of this process if that applies.
func Dial(ctx context.Context, target *url.URL) (net.Conn, error) {
	via, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, err
	}
	return dialVia(ctx, target, via, &tls.Config{})
}

// dialVia connects to target's host. via may be nil, and proxyTLS is for a via that is https.
func dialVia(ctx context.Context, target, via *url.URL, proxyTLS *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	switch {
	case via == nil:
		return new(net.Dialer).DialContext(ctx, "tcp", address(target))
	case !isWebProxy(via):
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address(target))
	}
	conn, err := dialProxy(ctx, via, proxyTLS)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := connect(conn, address(target), via); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func isWebProxy(via *url.URL) bool { return via.Scheme == "http" || via.Scheme == "https" }

func dialProxy(ctx context.Context, via *url.URL, proxyTLS *tls.Config) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if via.Scheme == "https" {
		return (&tls.Dialer{NetDialer: dialer, Config: proxyTLS}).DialContext(ctx, "tcp", address(via))
	}
	return dialer.DialContext(ctx, "tcp", address(via))
}

// connect asks a proxy for a tunnel.
func connect(conn net.Conn, to string, via *url.URL) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{}}
	Authorise(req.Header, via)
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), req) // the body is the tunnel, so it stays open
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy %s answered %d", via.Host, resp.StatusCode)
	}
	return nil
}

// Authorise adds the password in a proxy's URL, if it has one.
func Authorise(header http.Header, via *url.URL) {
	if via.User == nil {
		return
	}
	password, _ := via.User.Password()
	header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
}

// byteReader keeps a buffer from taking the first bytes of a tunnel along with the proxy's answer.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }

func address(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), urls.PortOf(u))
}
