package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/metrics"
)

// Summary is what a Proxy has done so far.
type Summary struct {
	Requests int64
	// Paced requests were held, for Waited in all.
	Paced  int64
	Waited time.Duration
	// Absorbed counts the throttled and failed answers that a retry hid.
	Absorbed int64
	Refused  int64
	// LoginsKept were answered locally, to keep an account from locking.
	LoginsKept int64
}

type totals struct {
	requests, paced, waited, absorbed, refused, loginsKept atomic.Int64
}

// Summary returns the totals.
func (p *Proxy) Summary() Summary {
	t := &p.totals
	return Summary{t.requests.Load(), t.paced.Load(), time.Duration(t.waited.Load()), t.absorbed.Load(), t.refused.Load(), t.loginsKept.Load()}
}

func (x *exchange) refused(refusal *apierror.Error) {
	x.metrics.Refusals.WithLabelValues(refusal.Reason).Inc()
	if refusal.Reason == metrics.ReasonLockout {
		x.totals.loginsKept.Add(1)
		return
	}
	x.totals.refused.Add(1)
	if refusal.Status == http.StatusTooManyRequests {
		x.metrics.Paced(x.payer(), "refused")
	}
}

// report counts and logs a finished request.
func (x *exchange) report() {
	took := time.Since(x.start)
	x.metrics.Request(x.service(), x.Method, x.status, took)
	x.totals.requests.Add(1)
	if x.waited > 0 {
		x.metrics.HoldSeconds.WithLabelValues(x.service()).Observe(x.waited.Seconds())
		x.metrics.Paced(x.payer(), "held")
		x.totals.paced.Add(1)
		x.totals.waited.Add(int64(x.waited))
	}
	if !x.Log.Access {
		return
	}
	answer := x.w.Header()
	x.accessLog.LogAttrs(context.Background(), slog.LevelInfo, "request",
		slog.String("method", x.Method),
		slog.String("path", loggedPath(x.path)),
		slog.Int("status", x.status),
		slog.Float64("duration", took.Seconds()),
		slog.Float64("wait", x.waited.Seconds()),
		slog.String("user", x.Identity.User.String()),
		slog.String("project", x.Identity.Project.String()),
		slog.String("service", x.service()),
		slog.String("address", x.Address),
		slog.String("request_id", cmp.Or(answer.Get("X-Openstack-Request-Id"), answer.Get("X-Compute-Request-Id"), answer.Get("X-Trans-Id"))),
		slog.String("traceparent", x.r.Header.Get("Traceparent")),
	)
}

// loggedPath cuts a path where a token may follow, as one does in v2.0. The
// query, which may hold a signature, is never logged.
func loggedPath(path string) string {
	plain, _ := url.PathUnescape(path) // net/http has checked the escapes
	if before, after, _ := strings.Cut(strings.ToLower(plain), "tokens/"); after != "" {
		return before + "tokens/..."
	}
	return path
}
