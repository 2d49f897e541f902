package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/proxy"

	"github.com/osproxy/osproxy/internal/urls"
)

const dialTimeout = 10 * time.Second

// ErrUnreachable marks a failure to connect, before any TLS.
var ErrUnreachable = errors.New("cannot connect")

// ProxyRefusal is the user's own proxy saying no. Asking again could lock the account that it knows.
type ProxyRefusal struct {
	Proxy  string // host:port
	Status int
}

func (r *ProxyRefusal) Error() string {
	return fmt.Sprintf("the proxy %s answered %d", r.Proxy, r.Status)
}

// DialOptions make a connection as some client would have made it. The zero value dials as any Go program.
type DialOptions struct {
	// Variables are those by which the client would have chosen a proxy.
	Variables ProxyVariables
	// Address, if set, is the host:port at which the client looks for Origin.
	Address string
	Origin  urls.Origin
	// Timeout and Control are net.Dialer's, for a connection that takes no proxy.
	Timeout time.Duration
	Control func(network, address string, conn syscall.RawConn) error
}

type dialOptionsKey struct{}

// WithDialOptions sets how the connections for a request are made. It may still get one that is open already.
func WithDialOptions(ctx context.Context, options DialOptions) context.Context {
	return context.WithValue(ctx, dialOptionsKey{}, options)
}

func dialOptionsOf(ctx context.Context) DialOptions {
	options, _ := ctx.Value(dialOptionsKey{}).(DialOptions)
	return options
}

// destination is where a connection for target must go.
func (o DialOptions) destination(target *url.URL) *url.URL {
	if origin, _ := urls.OriginOf(target); o.Address != "" && origin == o.Origin {
		return &url.URL{Scheme: target.Scheme, Host: o.Address}
	}
	return target
}

// usersProxy returns the proxy that the environment gives for a request, or nil.
func usersProxy(req *http.Request) (*url.URL, error) {
	options := dialOptionsOf(req.Context())
	return options.Variables.proxyFor(options.destination(req.URL))
}

// CostsProxyPassword reports whether a connection to target would give the user's own proxy its password.
func CostsProxyPassword(ctx context.Context, target *url.URL) bool {
	via, _ := usersProxy((&http.Request{URL: target}).WithContext(ctx))
	return via != nil && via.User != nil
}

// Dial returns a raw connection to target's host, through the user's own proxy if that applies.
func Dial(ctx context.Context, target *url.URL) (net.Conn, error) {
	via, err := usersProxy((&http.Request{URL: target}).WithContext(ctx))
	if err != nil {
		return nil, err
	}
	return dialVia(ctx, target, via, &tls.Config{})
}

func unreachable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// dialVia connects to target's host. via may be nil, and proxyTLS is for a via that is https.
func dialVia(ctx context.Context, target, via *url.URL, proxyTLS *tls.Config) (conn net.Conn, err error) {
	options := dialOptionsOf(ctx)
	to := address(options.destination(target))
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	switch {
	case via == nil:
		conn, err = (&net.Dialer{Timeout: options.Timeout, Control: options.Control}).DialContext(ctx, "tcp", to)
	case isWebProxy(via):
		conn, err = dialWebProxy(ctx, to, via, proxyTLS)
	default:
		conn, err = dialSOCKS(ctx, to, via)
	}
	return conn, unreachable(err)
}

func dialWebProxy(ctx context.Context, to string, via *url.URL, proxyTLS *tls.Config) (net.Conn, error) {
	conn, err := dialProxy(ctx, via, proxyTLS)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := askForTunnel(conn, to, via); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func dialSOCKS(ctx context.Context, to string, via *url.URL) (net.Conn, error) {
	socks, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	conn, err := socks.(proxy.ContextDialer).DialContext(ctx, "tcp", to)
	if err != nil && strings.HasSuffix(err.Error(), "authentication failed") { // its errors have no types
		return nil, &ProxyRefusal{via.Host, http.StatusProxyAuthRequired}
	}
	return conn, err
}

func isWebProxy(via *url.URL) bool { return via.Scheme == "http" || via.Scheme == "https" }

func dialProxy(ctx context.Context, via *url.URL, proxyTLS *tls.Config) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if via.Scheme == "https" {
		return (&tls.Dialer{NetDialer: dialer, Config: proxyTLS}).DialContext(ctx, "tcp", address(via))
	}
	return dialer.DialContext(ctx, "tcp", address(via))
}

func askForTunnel(conn net.Conn, to string, via *url.URL) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{}}
	Authorise(req.Header, via)
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), req) // the body is the tunnel, so it stays open
	if err != nil {
		return err
	}
	switch resp.StatusCode / 100 {
	case 2:
		return nil
	case 5: // it could not reach the target, which may pass
		return fmt.Errorf("the proxy %s answered %d", via.Host, resp.StatusCode)
	}
	return &ProxyRefusal{via.Host, resp.StatusCode}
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
