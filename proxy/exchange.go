package proxy

import (
	"net/http"
	"strings"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/limit"
	"github.com/osproxy/osproxy/metrics"
)

// exchange is one request and its answer. Each stage fills in its part.
type exchange struct {
	*Proxy
	*settings
	limit.Request
	w     http.ResponseWriter
	r     *http.Request
	start time.Time

	path     string // escaped, as the client sent it
	base     string // the proxy's URL, as the client knows it
	table    *catalog.Table
	nobody   keystone.Identity
	body     []byte  // a body small enough to keep
	upload   *upload // any other
	deadline time.Time
	waited   time.Duration
	sent     bool // something reached the cloud
	scratch  *scratch
	status   int
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{Proxy: p, settings: p.current.Load(), w: w, r: r, start: time.Now()}
	x.Method, x.Identity = r.Method, &x.nobody
	x.metrics.InFlight.Inc()
	defer x.finish()
	if err := x.serve(); err != nil {
		x.fail(err)
	}
}

func (x *exchange) serve() error {
	if err := x.receive(); err != nil {
		return err
	}
	token := auth.TokenOf(x.r.Header)
	x.identify(token)
	if err := x.route(token); err != nil {
		return err
	}
	if !x.Route.Endpoint.HoldsObjects() {
		if call := keystone.Recognise(x.Method, x.Route.Clean); call.Kind != keystone.NotGuarded && x.reachesKeystone(call) {
			return x.guarded(call)
		}
	}
	// Heat's standalone pipeline would log in with these, out of the guard's sight.
	if x.Identity.User.ID == "" && x.Route.Endpoint.Type == "orchestration" && x.r.Header["X-Auth-Key"] != nil && !x.observing() {
		return badRequest("a password in X-Auth-Key could lock the account. Log in to Keystone, and send a token.")
	}
	if err := x.keepBody(maxKeptBody); err != nil {
		return err
	}
	ticket, err := x.pace()
	if err != nil {
		return err
	}
	if err = x.forward(); !x.sent {
		x.limiter.Refund(ticket)
	}
	return err
}

// reachesKeystone is true of every login, wherever it was aimed. Other services have users too.
func (x *exchange) reachesKeystone(call keystone.Call) bool {
	return call.Kind != keystone.UserUpdate || x.Route.Endpoint.Type == catalog.Identity
}

func (x *exchange) observing() bool { return x.Mode == config.Observe }

// receive checks the request's target, and works out who sent it and to what name.
func (x *exchange) receive() error {
	x.watchUpload()
	target := x.r.RequestURI
	if !strings.HasPrefix(target, "/") || strings.IndexByte(target, ' ') >= 0 {
		x.Address = peerOf(x.r).String()
		return badRequest("the request's target must be a path. Use the proxy as OS_AUTH_URL, not as HTTPS_PROXY.")
	}
	x.path, _, _ = strings.Cut(target, "?")
	dropHopHeaders(x.r.Header)
	return x.locateClient()
}

func badRequest(format string, args ...any) *apierror.Error {
	return apierror.New(http.StatusBadRequest, metrics.ReasonInvalid, format, args...)
}

func (x *exchange) finish() {
	x.upload.end()
	x.dropDeadlines()
	x.buffers.release(x.scratch)
	x.metrics.InFlight.Dec()
	x.report()
}

// service is the catalog's type of the request's service.
func (x *exchange) service() string {
	if x.Route.Endpoint == nil {
		return catalog.Unknown
	}
	return x.Route.Endpoint.Type
}
