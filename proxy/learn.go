package proxy

import (
	"context"
	"net/http"
	"strings"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

// learnGrants notes the token and the catalog in Keystone's answer, before the client can use them.
func learnGrants(catalogs *catalogs, tokens *auth.Tokens) stage {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			d := request.From(req.Context())
			if !grantsTokens(d.Route) || req.Method == http.MethodHead {
				return next.RoundTrip(req)
			}
			delete(req.Header, "Accept-Encoding")
			resp, err := next.RoundTrip(req)
			if err != nil || resp.StatusCode/100 != 2 {
				return resp, err
			}
			if err := learnGrant(req.Context(), resp, catalogs, tokens); err != nil {
				return nil, err
			}
			return resp, nil
		})
	}
}

func learnGrant(ctx context.Context, resp *http.Response, catalogs *catalogs, tokens *auth.Tokens) error {
	document, err := readDocument(resp)
	if err != nil {
		return err
	}
	grant := catalogs.readGrant(document.Data)
	catalogs.learn(ctx, grant)
	tokens.Learn(resp.Header.Get("X-Subject-Token"), grant)
	tokens.Learn(grant.Token, grant)
	if d := request.From(ctx); d.Login != nil {
		d.Trace.LoggedIn.Store(new(grant.Identity))
	}
	return nil
}

// grantsTokens reports whether the answer on a route may contain a token or a catalog.
func grantsTokens(route catalog.Route) bool {
	if route.Endpoint.Type != catalog.Identity {
		return false
	}
	path := route.Local()
	isFederated := strings.HasPrefix(path, "/v3/OS-FEDERATION/") && strings.HasSuffix(path, "/auth")
	isToken := strings.HasSuffix(path, "tokens") || strings.HasPrefix(path, "/v2.0/tokens/")
	return isFederated || isToken || path == "/v3/auth/catalog"
}
