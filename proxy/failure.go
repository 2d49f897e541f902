package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// statusClientLeft is nginx's, for the metrics and the access log. Nobody receives it.
const statusClientLeft = 499

// failures is where every error becomes a status.
type failures struct {
	metrics *metrics.Metrics
	log     *slog.Logger
	logs    rate.Sometimes
}

func newFailures(m *metrics.Metrics, log *slog.Logger) *failures {
	return &failures{metrics: m, log: log, logs: rate.Sometimes{Interval: time.Second}}
}

func (f *failures) answer(d *request.Description, reply *reply, err error) {
	own, isOwn := errors.AsType[*apierror.Error](err)
	clientLeft := reply.request.Context().Err() != nil
	switch {
	case isOwn:
	case errors.Is(err, transport.ErrBody) && errors.Is(err, os.ErrDeadlineExceeded):
		own = apierror.New(http.StatusRequestTimeout, apierror.ReasonInvalid, "the request's body stalled. Send it again.")
	case clientLeft:
		if reply.status == 0 {
			reply.status = statusClientLeft
		}
		panic(http.ErrAbortHandler)
	case errors.Is(err, transport.ErrBody):
		own = badRequest("the request's body broke off, or its framing is wrong. Send it again.")
	default:
		own = f.upstreamFailure(d, err)
	}
	if reply.status != 0 {
		panic(http.ErrAbortHandler) // the client must see that its answer was cut
	}
	reply.writeError(own, audienceOf(d, reply.request))
}

func audienceOf(d *request.Description, r *http.Request) apierror.Audience {
	objects := d.Route.Endpoint != nil && d.Route.Endpoint.IsObjectStore()
	return apierror.Audience{
		DNS:             d.Service() == "dns",
		Objects:         objects,
		VersionDocument: d.VersionDocument,
		Upload:          d.Method == http.MethodPut && r.ContentLength != 0 && (objects || !request.IsJSON(r.Header)),
	}
}

func (f *failures) upstreamFailure(d *request.Description, err error) *apierror.Error {
	site, explained := d.Route.Site, transport.Explain(err)
	f.metrics.UpstreamErrors.WithLabelValues(d.Service()).Inc()
	f.logs.Do(func() {
		// Any other error could quote the answer, and with it a token.
		detail := ""
		if errors.Is(err, transport.ErrUnsent) {
			detail = err.Error()
		}
		f.log.Error("upstream failed", "service", d.Service(), "host", site.Authority, "cause", explained.Cause, "detail", detail)
	})
	if explained.BadHeader && d.Route.Endpoint.IsObjectStore() {
		// swiftclient repeats a 5xx for half a minute, and shows 60 characters of a message.
		return apierror.New(http.StatusUnprocessableEntity, "", "a metadata name is not ASCII, which the proxy cannot carry. "+
			"Rename it without the proxy, or list object-store in upstream.bypass.")
	}
	message := fmt.Sprintf("the %s service at %s %s.", d.Service(), site.Authority, explained.Cause)
	if explained.Remedy != "" {
		message += " " + strings.ToUpper(explained.Remedy[:1]) + explained.Remedy[1:] + "."
	}
	if explained.Untrusted {
		message += fmt.Sprintf(" Or check the certificate yourself, and pin it: osproxy trust %s://%s", site.Scheme, site.Authority)
	}
	status := http.StatusBadGateway
	if explained.Timeout {
		status = http.StatusGatewayTimeout
	}
	return apierror.New(status, "", "%s", message)
}
