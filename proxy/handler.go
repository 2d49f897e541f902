package proxy

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/request"
)

// handler describes a request, passes it to the chain, and relays what comes back.
type handler struct {
	describer   *describer
	chain       http.RoundTripper
	failures    *failures
	reporter    *reporter
	idleTimeout time.Duration
}

func (p *Proxy) newHandler(cfg *config.Config, transport http.RoundTripper) *handler {
	return &handler{
		describer:   p.newDescriber(cfg, transport),
		chain:       p.newChain(cfg, transport),
		failures:    newFailures(p.options.Metrics, p.options.Log),
		reporter:    p.reporter,
		idleTimeout: cfg.Upstream.IdleTimeout,
	}
}

var nobody keystone.Identity

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d := &request.Description{Arrived: time.Now(), Method: r.Method, Identity: &nobody, Trace: new(request.Trace)}
	body := newRequestBody(w, r, h.idleTimeout)
	reply := newReply(w, r, body, h.idleTimeout)
	h.reporter.started(d)
	defer func() {
		body.end()
		reply.end()
		h.reporter.finished(Finished{Description: d, Request: r, Status: reply.status, Header: w.Header(), Error: reply.own})
	}()
	if err := h.serve(d, r, body, reply); err != nil {
		h.failures.answer(d, reply, err)
	}
}

func (h *handler) serve(d *request.Description, r *http.Request, body *requestBody, reply *reply) error {
	if err := h.describer.describe(d, r, body); err != nil {
		return err
	}
	if err := body.keepIfSmall(); err != nil {
		return err
	}
	resp, err := h.chain.RoundTrip(outbound(d, r, body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return reply.relay(d, resp)
}
