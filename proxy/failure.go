package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/transport"
	"github.com/osproxy/osproxy/metrics"
)

// statusClientLeft is nginx's, for the metrics and the access log. Nobody receives it.
const statusClientLeft = 499

// fail is where every failure becomes a status.
func (x *exchange) fail(err error) {
	answer, own := errors.AsType[*apierror.Error](err)
	switch {
	case own:
	case errors.Is(err, transport.ErrBody) && errors.Is(err, os.ErrDeadlineExceeded):
		answer = apierror.New(http.StatusRequestTimeout, metrics.ReasonInvalid, "the request's body stalled. Send it again.")
	case errors.Is(err, transport.ErrBody) && x.r.Context().Err() == nil:
		answer = badRequest("the request's body broke off, or its framing is wrong. Send it again.")
	case x.r.Context().Err() != nil:
		if x.status == 0 {
			x.status = statusClientLeft
		}
		panic(http.ErrAbortHandler)
	default:
		answer = x.upstreamFailure(err)
	}
	if x.status != 0 {
		panic(http.ErrAbortHandler) // the client must see that its answer was cut
	}
	if answer.Reason != "" {
		x.refused(answer)
	}
	objects := x.Route.Endpoint != nil && x.Route.Endpoint.HoldsObjects()
	x.closeAfterUpload()
	x.status = answer.Write(x.w, apierror.Audience{
		DNS: x.service() == "dns", Objects: objects, Discovery: x.Discovery,
		Upload: x.Method == http.MethodPut && x.r.ContentLength != 0 && (objects || !isJSON(x.r.Header)),
	})
}

func (x *exchange) upstreamFailure(err error) *apierror.Error {
	var (
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
		unknown   *net.DNSError
		network   *net.OpError
	)
	// A parser's own words could quote the answer, and with it a token.
	status, cause, detail := http.StatusBadGateway, "sent an answer that is not valid, or is too large", ""
	switch {
	case errors.As(err, &untrusted):
		cause = "has a certificate that the proxy does not trust (" + untrusted.Err.Error() + "). Give the proxy the cloud's CA with --upstream-ca"
	case errors.As(err, &notTLS):
		cause = "does not speak TLS. Check the scheme and port of its URL"
	case errors.As(err, &unknown):
		cause = "cannot be found in DNS"
	case errors.Is(err, syscall.ECONNREFUSED):
		cause = "refuses connections. Check that it is up"
	case errors.Is(err, transport.ErrUnsent):
		cause, detail = "cannot be reached", err.Error()
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		status, cause = http.StatusGatewayTimeout, "did not answer in time. It may still carry out the request"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.As(err, &network):
		cause = "closed the connection before it had answered. It may have carried out the request"
	}
	x.metrics.UpstreamErrors.WithLabelValues(x.service()).Inc()
	x.failureLogs.Do(func() {
		x.log.Error("upstream failed", "service", x.service(), "host", x.Route.Site.Authority, "cause", cause, "detail", detail)
	})
	return apierror.New(status, "", "the %s service at %s %s.", x.service(), x.Route.Site.Authority, cause)
}
