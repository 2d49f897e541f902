package proxy

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/request"
)

// maxShortWait is for logins and object storage, whose clients give up at 10 s.
const maxShortWait = 8 * time.Second

// describer works out a request's description. Nothing else writes to one.
type describer struct {
	addressing addressing
	identifier *identifier
	logins     *loginReader
	maxWait    time.Duration
}

// addressing is how clients name the cloud: by the proxy's URLs, or by the cloud's own.
type addressing interface {
	// locate fills in the client's address, the path and the proxy's URL.
	locate(d *request.Description, r *http.Request) error
	// route finds where the request goes.
	route(d *request.Description, r *http.Request) (catalog.Route, error)
}

func (p *Proxy) newDescriber(cfg *config.Config, transport http.RoundTripper) *describer {
	identifier := &identifier{tokens: p.tokens, catalogs: p.catalogs, limits: p.limits, transport: transport, noLookups: p.options.NoTokenLookups, keepsURLs: p.options.KeepURLs}
	var addressing addressing = &proxyURLs{
		publicURL: cfg.PublicURL, trustedProxies: cfg.TrustedProxies, catalogs: p.catalogs, identifier: identifier,
	}
	if p.options.KeepURLs {
		addressing = cloudURLs{p.catalogs}
	}
	return &describer{addressing, identifier, &loginReader{guard: p.guard, catalogs: p.catalogs}, cfg.Limits.MaxWait}
}

// describeClient fills in who is asking, which takes no waiting.
func (s *describer) describeClient(d *request.Description, r *http.Request) error {
	dropHopHeaders(r.Header)
	d.UserAgent = r.UserAgent()
	return s.addressing.locate(d, r)
}

// describeCall fills in the rest. After an error, d says as much as had been found.
func (s *describer) describeCall(d *request.Description, r *http.Request, body *requestBody) error {
	d.Token = auth.TokenOf(r.Header)
	d.Identity = s.identifier.identify(d, r)
	route, err := s.addressing.route(d, r)
	if err != nil {
		return err
	}
	d.Route = route
	if err := s.logins.describe(d, r, body); err != nil {
		return err
	}
	d.VersionDocument = transport.IsRead(d.Method) && d.Route.IsVersionDocument()
	maxWait := s.maxWait
	if d.Route.Endpoint.IsObjectStore() || d.Login != nil {
		maxWait = min(maxWait, maxShortWait)
	}
	d.Deadline = d.Arrived.Add(maxWait)
	if err := body.keepIfSmall(); err != nil {
		return err
	}
	if body.streamed() && r.ProtoMajor == 2 {
		d.BeforeWait = func() error { return reserveWindow(body.memory, r) }
	}
	return nil
}

func badRequest(format string, args ...any) *apierror.Error {
	return apierror.New(http.StatusBadRequest, apierror.ReasonInvalid, format, args...)
}
