// Package metrics has osproxy's Prometheus collectors. docs/metrics.md lists them.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics is every collector. Each label has a bounded set of values.
type Metrics struct {
	requests *requestSeries
	paced    *pacedSeries

	InFlight       prometheus.Gauge
	Waiting        prometheus.Gauge
	WaitSeconds    *prometheus.HistogramVec
	Merged         *prometheus.CounterVec
	Refusals       *prometheus.CounterVec
	WouldRefuse    *prometheus.CounterVec
	Throttled      *prometheus.CounterVec
	Retries        *prometheus.CounterVec
	UpstreamErrors *prometheus.CounterVec
	Lookups        *prometheus.CounterVec
	Fixes          *prometheus.CounterVec

	Logins            *prometheus.CounterVec
	FailuresPrevented prometheus.Counter
	FollowedLogins    prometheus.Counter
	Accounts          *AccountGauges

	CertificateExpiry   *prometheus.GaugeVec
	CertificateLifetime *prometheus.GaugeVec
	Reloads             *prometheus.CounterVec
	StoreUp             prometheus.Gauge
	LimitFallbacks      prometheus.Counter
	LimitRate           *prometheus.GaugeVec
	LimitBurst          *prometheus.GaugeVec
	LimitMaxWait        prometheus.Gauge
	LimitInFlight       prometheus.Gauge
	LockoutThreshold    prometheus.Gauge
}

// Values of the outcome label of Logins.
const (
	LoginAccepted   = "accepted"        // the client got what it asked for
	LoginRefused    = "refused"         // Keystone said no
	LoginRepeated   = "refused_locally" // Keystone had said no before
	LoginHeld       = "held"            // not tried, to protect the account
	LoginUnanswered = "unavailable"     // Keystone or the store gave no answer
	LoginInvalid    = "invalid"         // not a login that Keystone would read
)

// New registers the collectors.
func New(registry prometheus.Registerer) *Metrics {
	f := factory{promauto.With(registry)}
	m := &Metrics{
		requests: newRequestSeries(f),
		paced:    newPacedSeries(f),

		InFlight:       f.gauge("requests_in_flight", "Requests being served."),
		Waiting:        f.gauge("requests_held", "Requests waiting for their turn."),
		WaitSeconds:    f.histograms("hold_duration_seconds", "Time that requests waited for their turn.", "service"),
		Merged:         f.counters("merged_requests_total", "Requests answered by another request's call, which saved one.", "service"),
		Refusals:       f.counters("refusals_total", "Requests that the proxy refused.", "reason"),
		WouldRefuse:    f.counters("observed_refusals_total", "Requests that observe mode would have refused.", "reason"),
		Throttled:      f.counters("upstream_throttled_total", "Answers in which the cloud asked to slow down.", "service"),
		Retries:        f.counters("upstream_retries_total", "Requests sent again, after throttling or a failure.", "service", "reason"),
		UpstreamErrors: f.counters("upstream_errors_total", "Requests that got no whole answer from the cloud.", "service"),
		Lookups:        f.counters("token_lookups_total", "Unknown tokens, by what Keystone said of them.", "result"),
		Fixes:          f.counters("fixes_total", "Answers that a named fix improved.", "fix"),

		Logins:            f.counters("logins_total", "Logins and password changes.", "outcome"),
		FailuresPrevented: f.counter("login_failures_prevented_total", "Logins with a refused password that were kept from Keystone."),
		FollowedLogins:    f.counter("followed_logins_total", "Logins with a refused secret that got their token with another from a followed file."),
		Accounts:          newAccountGauges(registry),

		CertificateExpiry:   f.gauges("certificate_expiry_timestamp_seconds", "When each certificate in use expires.", "certificate"),
		CertificateLifetime: f.gauges("certificate_lifetime_seconds", "The whole validity period of each certificate in use.", "certificate"),
		Reloads:             f.counters("reloads_total", "Reloads of the config and of certificate files.", "what", "result"),
		StoreUp:             f.gauge("store_up", "Whether the store answered its last check."),
		LimitFallbacks:      f.counter("limit_fallbacks_total", "Requests paced by this replica alone, for want of the shared store."),
		LimitRate:           f.gauges("limit_requests_per_second", "The configured rate of each rule.", "rule"),
		LimitBurst:          f.gauges("limit_burst_requests", "The configured burst of each rule.", "rule"),
		LimitMaxWait:        f.gauge("limit_max_wait_seconds", "The configured limits.max_wait."),
		LimitInFlight:       f.gauge("limit_in_flight_requests", "The configured limits.in_flight."),
		LockoutThreshold:    f.gauge("lockout_threshold_attempts", "The configured lockout.threshold."),
	}
	// A counter that first appears at 1 shows no increase, so alerts would miss it.
	for _, outcome := range []string{LoginAccepted, LoginRefused, LoginRepeated, LoginHeld, LoginUnanswered, LoginInvalid} {
		m.Logins.WithLabelValues(outcome)
	}
	for _, what := range []string{"config", "certificate"} {
		m.Reloads.WithLabelValues(what, "success")
		m.Reloads.WithLabelValues(what, "failure")
	}
	return m
}

const namespace = "osproxy"

type factory struct{ promauto.Factory }

func (f factory) counter(name, help string) prometheus.Counter {
	return f.counters(name, help).WithLabelValues()
}

func (f factory) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return f.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
}

func (f factory) gauge(name, help string) prometheus.Gauge {
	return f.gauges(name, help).WithLabelValues()
}

func (f factory) gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return f.NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels)
}

func (f factory) histograms(name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 25, 60}
	return f.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
}
