package intercept

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/osproxy/osproxy/internal/transport"
)

const (
	// A server that has accepted the connection gets longer: a busy Keystone must not pass for none.
	discoveryDialTimeout = 3 * time.Second
	discoveryTimeout     = 10 * time.Second
	maxVersionDocument   = 64 << 10
	discoveryAgent       = "osproxy discovery"
)

// keystonePaths are where deployments put Keystone.
var keystonePaths = []string{"", "/identity"}

// outcome is a verdict, and what goes with it.
type outcome struct {
	verdict    verdict
	base, path string // Keystone's
	// refusal is that of the user's own proxy.
	refusal error
	// mayBePlain says that TLS failed as it does with a server of plain HTTP.
	mayBePlain bool
}

// askForKeystone asks the first candidate, and the second if that has no TLS.
func askForKeystone(ctx context.Context, candidates []target) outcome {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	found := askOrigin(ctx, candidates[0])
	if found.mayBePlain && len(candidates) > 1 {
		found = askOrigin(ctx, candidates[1])
		found.refusal = nil // the client's CONNECT was not refused
	}
	return found
}

// askOrigin asks one question after another, so that a proxy on the way sees one connection.
// It sends no credential, so it need not verify the server.
func askOrigin(ctx context.Context, to target) outcome {
	var wantsCertificate atomic.Bool
	// As a pin, so that an https:// proxy on the way, which may get a password, is still verified.
	client := transport.New(transport.Options{Pin: func(settings *tls.Config, _ string) {
		settings.InsecureSkipVerify = true
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			wantsCertificate.Store(true)
			return &tls.Certificate{}, nil
		}
	}})
	defer client.Close()
	options := to.dialOptions()
	options.Timeout, options.Control = discoveryDialTimeout, refuseLinkLocal
	ctx = transport.WithDialOptions(ctx, options)

	var result outcome
	for _, q := range questions {
		for _, path := range keystonePaths {
			root := to.base() + path
			answer, body, err := get(ctx, client, root+q.path)
			switch {
			case ctx.Err() != nil:
				return outcome{verdict: silent}
			case err != nil && wantsCertificate.Load():
				return result
			case errors.Is(err, transport.ErrUnsent):
				return connectionFailure(err)
			case err != nil: // some front ends hang up on a path that they do not route
			case q.showsKeystone(root, answer, body):
				return outcome{verdict: isKeystone, base: to.base(), path: path}
			case answer.StatusCode == http.StatusProxyAuthRequired && to.origin.Scheme == "http":
				return outcome{verdict: unreachable, refusal: &transport.ProxyRefusal{Proxy: "in HTTP_PROXY", Status: answer.StatusCode}}
			case isOverloaded(answer.StatusCode):
				result.verdict = overloaded
			}
		}
	}
	return result
}

// get follows no redirect.
func get(ctx context.Context, client http.RoundTripper, url string) (*http.Response, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {discoveryAgent}}
	answer, err := client.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxVersionDocument))
	return answer, body, err
}

func connectionFailure(err error) outcome {
	if refusal, ok := errors.AsType[*transport.ProxyRefusal](err); ok {
		return outcome{verdict: unreachable, refusal: refusal}
	}
	if errors.Is(err, transport.ErrUnreachable) && !errors.Is(err, errLinkLocal) {
		return outcome{verdict: unreachable}
	}
	// Web servers answer a ClientHello with an error page, or hang up. Those of ssh and the like greet, and get no HTTP.
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return outcome{mayBePlain: bytes.HasPrefix(notTLS.RecordHeader[:], []byte("HTTP/")) || notTLS.RecordHeader[0] == '<'}
	}
	return outcome{mayBePlain: errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)}
}

func isOverloaded(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

var errLinkLocal = errors.New("a link-local address")

// isLinkLocal is true of metadata services, which get no request that the command did not make.
func isLinkLocal(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Unmap().IsLinkLocalUnicast()
}

func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); isLinkLocal(host) {
		return errLinkLocal
	}
	return nil
}
