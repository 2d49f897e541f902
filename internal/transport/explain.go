package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
)

// Explanation is a network error in plain words. It never quotes an answer, which could contain a token.
type Explanation struct {
	// Cause completes "the server ...".
	Cause string
	// Remedy is the next step, if there is one.
	Remedy string
	// Timeout is set if the server may have the request, and was silent.
	Timeout bool
	// Untrusted is set if the server's certificate was not accepted.
	Untrusted bool
	// BadHeader is set if net/http cannot carry one of the answer's headers.
	BadHeader bool
	// Final is set if a repeat would fail in the same way.
	Final bool
}

// Explain says why a request got no whole answer.
func Explain(err error) Explanation {
	const (
		checkAddress    = "check the host and port, and whether they need a VPN or HTTPS_PROXY"
		giveCertificate = "osproxy cannot use one that only its client has, so set OS_CERT and OS_KEY before it starts, or upstream.cert_file and upstream.key_file"
	)
	var (
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
		refusal   *ProxyRefusal
		unknown   *net.DNSError
		network   *net.OpError
	)
	isNetwork := errors.As(err, &network)
	switch {
	case errors.As(err, &refusal):
		return Explanation{Cause: "cannot be reached, because " + refusal.Error(), Remedy: "check HTTPS_PROXY, its password, and NO_PROXY", Final: true}
	case errors.As(err, &untrusted):
		return Explanation{Cause: "has a certificate that the proxy does not trust (" + untrusted.Err.Error() + ")", Remedy: certificateRemedy(err), Untrusted: true, Final: true}
	case errors.As(err, &notTLS), errors.Is(err, http.ErrSchemeMismatch):
		return Explanation{Cause: "does not speak TLS", Remedy: "that port speaks plain HTTP: check the port, or write http://"}
	case IsAlert(err) && strings.Contains(network.Err.Error(), "certificate"):
		return Explanation{Cause: "turned the TLS handshake down", Remedy: "the server wants a client certificate that it trusts: " + giveCertificate, Final: true}
	case IsAlert(err):
		return Explanation{Cause: "turned the TLS handshake down", Remedy: "the server must offer TLS 1.2 or later on that port, and may want a client certificate: " + giveCertificate, Final: refusedHandshake(err)}
	case errors.As(err, &unknown):
		return Explanation{Cause: "cannot be found in DNS", Remedy: "check the host's spelling, and whether it needs a VPN or HTTPS_PROXY"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return Explanation{Cause: "refuses connections", Remedy: checkAddress}
	case errors.Is(err, ErrUnsent), errors.Is(err, ErrUnreachable), isNetwork && network.Op == "dial":
		return Explanation{Cause: "cannot be reached", Remedy: checkAddress}
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return Explanation{Cause: "did not answer in time, and may still carry out the request", Timeout: true}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), isNetwork:
		return Explanation{Cause: "closed the connection before it had answered, and may have carried out the request"}
	case strings.Contains(err.Error(), "malformed MIME header"): // textproto's errors have no types of their own
		return Explanation{Cause: "sent a header that HTTP does not allow", BadHeader: true, Final: true}
	}
	return Explanation{Cause: "sent an answer that is not valid, or is too large"}
}

// IsAlert reports whether the other side ended TLS with an alert, for which crypto/tls exports no type.
func IsAlert(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "remote error"
}

// refusedHandshake recognises the alerts that only a handshake can cause, so the server has read no request.
// Under TLS 1.3 a client learns that its certificate was refused only after it has written one.
func refusedHandshake(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	if !ok || !IsAlert(network) {
		return false
	}
	alert := network.Err.Error()
	return strings.Contains(alert, "certificate") || strings.Contains(alert, "handshake failure")
}

func certificateRemedy(err error) string {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
		return fmt.Sprintf("unknown CA: get the certificate of %q from the cloud's operator, with any that the server leaves out of its chain, and pass it with --upstream-ca", unknown.Cert.Issuer)
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("missing SAN: use a name that the certificate lists, or have it issued again with %s as a subject alternative name", mismatch.Host)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Sprintf("check this machine's clock; if it is right, the cloud's operator must renew the certificate of %q", invalid.Cert.Subject)
	}
	return "check --upstream-ca; if it is right, the cloud's operator must repair the certificate chain"
}
