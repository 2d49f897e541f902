package proxy

import (
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// Recorder is told of each request, on the request's own goroutine.
type Recorder interface {
	// Started gives the trace of a request that has arrived.
	Started(*request.Trace)
	// Answered shows the answer before it is relayed. It may wrap the body, to see that too.
	Answered(*request.Description, *http.Response)
	Finished(Finished)
}

// reporter counts and logs requests.
type reporter struct {
	metrics   *metrics.Metrics
	recorder  Recorder
	accessLog *slog.Logger
	logAccess atomic.Bool
}

func newReporter(m *metrics.Metrics, accessLog io.Writer, recorder Recorder) *reporter {
	// A counter that first appears at 1 shows no increase, so alerts would miss it.
	for _, reason := range apierror.Reasons {
		m.Refusals.WithLabelValues(reason)
		m.WouldRefuse.WithLabelValues(reason)
	}
	return &reporter{metrics: m, recorder: recorder, accessLog: slog.New(slog.NewJSONHandler(accessLog, nil))}
}

func (r *reporter) configure(cfg config.Log) { r.logAccess.Store(cfg.Access) }

// started is called before the request is described.
func (r *reporter) started(d *request.Description) {
	r.metrics.InFlight.Inc()
	if r.recorder != nil {
		r.recorder.Started(d.Trace)
	}
}

// answered is called before an answer is relayed.
func (r *reporter) answered(d *request.Description, resp *http.Response) {
	if r.recorder != nil {
		r.recorder.Answered(d, resp)
	}
}

func (r *reporter) finished(f Finished) {
	took := time.Since(f.Arrived)
	r.metrics.InFlight.Dec()
	counted := metrics.Request{Service: f.Service(), Method: f.Method, Status: f.Status, Took: took, UserAgent: f.UserAgent}
	if user := f.verifiedUser(); user != nil {
		counted.UserID, counted.UserName = user.ID, user.String()
	}
	r.metrics.Count(counted)
	r.countLimits(f)
	if r.logAccess.Load() {
		logAccess(r.accessLog, f, took)
	}
	if r.recorder != nil {
		r.recorder.Finished(f)
	}
}

// countLimits counts what the proxy did to a request, other than pass it on.
func (r *reporter) countLimits(f Finished) {
	if waited := f.Trace.Waited(); waited > 0 {
		r.metrics.WaitSeconds.WithLabelValues(f.Service()).Observe(waited.Seconds())
		r.countPaced(f, "held")
	}
	if f.Trace.Merged.Load() {
		r.metrics.Merged.WithLabelValues(f.Service()).Inc()
	}
	if f.Error != nil && f.Error.Reason != "" {
		r.metrics.Refusals.WithLabelValues(f.Error.Reason).Inc()
	}
	switch {
	case f.refusedByLimit():
		r.countPaced(f, "refused")
	case f.Trace.WouldRefuse.Load():
		r.countPaced(f, "would_refuse")
	case f.Trace.WouldWait.Load():
		r.countPaced(f, "would_hold")
	}
}

func (r *reporter) countPaced(f Finished, outcome string) {
	user := ""
	if _, verified := f.Owner(); verified {
		user = f.Identity.User.String()
	}
	r.metrics.Paced(f.Rule(), user, outcome)
}
