package proxy

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// pacedCloud is the stages that hold requests, with default settings, in front of a function.
type pacedCloud struct {
	limits *limits
	// unpaced is the part of chain after pace.
	chain, unpaced http.RoundTripper
}

func newPacedCloud(answer func(*http.Request) *http.Response) *pacedCloud {
	l := newLimits(nil, metrics.New(prometheus.NewRegistry()), slog.New(slog.DiscardHandler))
	l.configure(config.Default().Limits)
	cloud := roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		request.From(req.Context()).Trace.Sent.Store(true)
		return answer(req), nil
	})
	unpaced := chain(cloud, l.retry, l.adaptRate, l.limitConcurrency)
	return &pacedCloud{l, chain(unpaced, l.pace(nil)), unpaced}
}

func (c *pacedCloud) withoutRate() *pacedCloud {
	c.limits.configure(config.Limits{InFlight: config.Default().Limits.InFlight})
	return c
}

var oneOrigin = new(catalog.Site)

// described is a request that has just arrived. call is like "GET compute /servers".
func described(user, call string) *request.Description {
	fields := strings.Fields(call)
	return &request.Description{
		Arrived: time.Now(), Deadline: time.Now().Add(config.Default().Limits.MaxWait), Address: "10.0.0.1", Method: fields[0],
		Route:    catalog.Route{Site: oneOrigin, Clean: fields[2], Endpoint: &catalog.Endpoint{Type: fields[1]}},
		Identity: &keystone.Identity{User: keystone.Entity{ID: user}}, Trace: new(request.Trace),
	}
}

func describedLogin(t *testing.T, user string) *request.Description {
	t.Helper()
	d := described("", "POST identity /v3/auth/tokens")
	d.Deadline, d.Call = d.Arrived.Add(maxShortWait), keystone.Recognise(d.Method, d.Route.Clean)
	body := `{"auth":{"identity":{"methods":["password"],"password":{"user":{"id":"` + user + `","password":"p"}}}}}`
	d.Login, d.LoginError = auth.ReadLogin(d.Call, "", http.Header{"Content-Type": {"application/json"}}, []byte(body))
	if d.LoginError != nil {
		t.Error(d.LoginError)
	}
	return d
}

func requestOf(d *request.Description, body io.ReadCloser) *http.Request {
	return (&http.Request{Method: d.Method, Body: body}).WithContext(request.NewContext(context.Background(), d))
}

// status is the cloud's, or that of the proxy's refusal.
func (c *pacedCloud) status(req *http.Request) int {
	resp, err := c.chain.RoundTrip(req)
	if refusal, ok := errors.AsType[*apierror.Error](err); ok {
		return refusal.Status
	} else if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func (c *pacedCloud) send(d *request.Description) int { return c.status(requestOf(d, nil)) }

// want checks a request's status, and how long it was held.
func (c *pacedCloud) want(t *testing.T, d *request.Description, status int, held time.Duration) {
	t.Helper()
	if got := c.send(d); got != status || d.Trace.Held.Total() != held {
		t.Errorf("%s %s got %d after %s, want %d after %s", d.Method, d.Route.Clean, got, d.Trace.Held.Total(), status, held)
	}
}

func answerWith(status int, header ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
	for i := 0; i < len(header); i += 2 {
		resp.Header.Set(header[i], header[i+1])
	}
	return resp
}
