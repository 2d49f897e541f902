package proxy

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/request"
)

// handler describes a request, passes it to the chain, and relays what comes back.
type handler struct {
	describer   *describer
	chain       http.RoundTripper
	failures    *failures
	reporter    *reporter
	memory      *buffer.Budget
	answers     *buffer.Answers
	idleTimeout time.Duration
}

func (p *Proxy) newHandler(cfg *config.Config, transport http.RoundTripper) *handler {
	return &handler{
		describer:   p.newDescriber(cfg, transport),
		chain:       p.newChain(cfg, transport),
		failures:    newFailures(p.options.Metrics, p.options.Log),
		reporter:    p.reporter,
		memory:      &p.memory,
		answers:     &p.answers,
		idleTimeout: cfg.Upstream.IdleTimeout,
	}
}

var nobody keystone.Identity

// exchange is what the handler keeps of one request, in a single allocation.
type exchange struct {
	description request.Description
	trace       request.Trace
	memory      buffer.Reservation
	body        *requestBody
	reply       reply
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := h.begin(w, r)
	defer h.end(x, w, r)
	if err := h.serve(x, r); err != nil {
		h.failures.answer(&x.description, &x.reply, err)
		h.deliverError(x)
	}
}

// deliverError bounds the proxy's own answers, which no rate paces. An HTTP/2
// client that grants no room could otherwise keep any number of them in memory.
func (h *handler) deliverError(x *exchange) {
	if !x.reply.isHTTP2() {
		return
	}
	answer := errorAnswerOf(&x.description)
	if !h.answers.TryOpen(answer) {
		panic(http.ErrAbortHandler)
	}
	defer h.answers.Close(answer)
	x.reply.flushWithin(errorAnswerTime)
}

func (h *handler) begin(w http.ResponseWriter, r *http.Request) *exchange {
	x := new(exchange)
	x.description = request.Description{Arrived: time.Now(), Method: r.Method, Identity: &nobody, Trace: &x.trace}
	x.body = newRequestBody(w, r, &x.memory, h.idleTimeout)
	x.reply.begin(w, r, x.body, h.idleTimeout)
	h.reporter.started(&x.description)
	return x
}

func (h *handler) end(x *exchange, w http.ResponseWriter, r *http.Request) {
	x.body.end()
	x.reply.end()
	x.memory.Release()
	h.reporter.finished(Finished{Description: &x.description, Request: r, Status: x.reply.status, Header: w.Header(), Error: x.reply.own})
}

func (h *handler) serve(x *exchange, r *http.Request) error {
	d := &x.description
	if err := h.describer.describeClient(d, r); err != nil {
		return err
	}
	x.memory = h.memory.For(d.Address)
	if err := reserveHeaders(&x.memory, r); err != nil {
		return err
	}
	if err := h.describer.describeCall(d, r, x.body); err != nil {
		return err
	}
	if owner, _ := d.Owner(); !transport.IsRead(d.Method) && h.answers.Overdrawn(owner) {
		return errTooManyAnswers
	}
	resp, err := h.chain.RoundTrip(outbound(d, r, x.body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if answer := answerOf(d, resp); answer.Bytes > 0 {
		if !transport.IsRead(d.Method) {
			h.answers.Open(answer) // the cloud has acted, and the client must learn of it
		} else if !h.answers.TryOpen(answer) {
			return errTooManyAnswers
		}
		defer h.answers.Close(answer)
	}
	h.reporter.answered(d, resp)
	return x.reply.relay(d, resp)
}
