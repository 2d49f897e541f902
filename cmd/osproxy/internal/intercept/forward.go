package intercept

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/transport"
)

// forward passes on plain HTTP for an origin that is no cloud's. It makes up no
// answer: to curl without --fail, and to most libraries, a 502 is a success.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, to target) {
	relay := s.newRelay(s.plainHTTP)
	relay.ModifyResponse = func(*http.Response) error {
		s.notePassed(to)
		return nil
	}
	relay.ErrorHandler = func(_ http.ResponseWriter, _ *http.Request, err error) {
		if r.Context().Err() == nil {
			s.Warn(to.url.String() + " " + transport.Explain(err).Cause)
		}
		panic(http.ErrAbortHandler)
	}
	w.Header()["Content-Type"] = nil // or net/http would guess one
	relay.ServeHTTP(w, r)
}

// isUpgrade is false of a login, and of an offer of HTTP/2 or TLS: the guard could not read the logins that follow.
func isUpgrade(r *http.Request) bool {
	protocols := strings.ToLower(strings.Join(r.Header["Upgrade"], ","))
	return protocols != "" && httpguts.HeaderValuesContainsToken(r.Header["Connection"], "Upgrade") &&
		!strings.Contains(protocols, "h2") && !strings.Contains(protocols, "http") && !strings.Contains(protocols, "tls") &&
		keystone.Recognise(r.Method, r.URL.Path).Kind == keystone.NotGuarded
}

// serveUpgrade passes a WebSocket or the like beside the cloud's stages. It ends with the run.
func (c *cloud) serveUpgrade(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(c.server.running, cancel)()
	relay := c.server.newRelay(c.singleUseTransport())
	relay.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		refuse(w, http.StatusBadGateway, r.URL.Host+" "+transport.Explain(err).Cause+".")
	}
	relay.ServeHTTP(w, r.WithContext(ctx))
}

// newRelay sends a request to its own URL, and adds nothing to it.
func (s *Server) newRelay(via http.RoundTripper) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// ReverseProxy has removed these, as it must for strangers.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.In.Header[name]; ok {
					r.Out.Header[name] = values
				}
			}
		},
		Transport:     via,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(s.options.Log.Handler(), slog.LevelDebug),
	}
}
