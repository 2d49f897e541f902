package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/internal/urls"
	"github.com/osproxy/osproxy/proxy/request"
)

// identifier finds whose a token is.
type identifier struct {
	tokens    *auth.Tokens
	catalogs  *catalogs
	limits    *limits
	transport http.RoundTripper
	noLookups bool
	// keepsURLs is Options.KeepURLs.
	keepsURLs bool
}

// identify returns nobody for want of a valid token. The request still goes: services decide.
func (i *identifier) identify(d *request.Description, r *http.Request) *keystone.Identity {
	if d.Token == "" {
		return &nobody
	}
	if identity, known := i.tokens.Known(d.Token); known {
		return identity
	}
	identity, err := i.lookUp(d, r)
	switch {
	case err == nil:
		return identity
	case errors.Is(err, auth.ErrUnanswered) && !i.limits.lookups.Of(d.Address).Exhausted():
		return request.Unchecked
	}
	return &nobody
}

// isLookupHarmless is for clients that name any origin. A token for one that this cloud does not list may
// be another cloud's. And a company's proxy, which may count wrong passwords, must get none that the client did not cause.
func (i *identifier) isLookupHarmless(r *http.Request) bool {
	table := i.catalogs.Table()
	origin, _ := urls.OriginOf(destination(r))
	keystone := table.Keystone("").Site
	return len(table.EndpointsAt(origin)) > 0 && !transport.CostsProxyPassword(r.Context(), &url.URL{Scheme: keystone.Scheme, Host: keystone.Authority})
}

// lookUp asks Keystone for a token's user and catalog, within the address's allowance.
func (i *identifier) lookUp(d *request.Description, r *http.Request) (*keystone.Identity, error) {
	if i.noLookups || i.keepsURLs && !i.isLookupHarmless(r) {
		return nil, auth.ErrNoLookup
	}
	ask := func(ctx context.Context, lookup keystone.Request) (*keystone.Answer, error) {
		lookups := i.limits.lookups.Of(d.Address)
		if err := lookups.Begin(ctx); errors.Is(err, limit.ErrManyInvalidTokens) {
			return nil, auth.ErrNoLookup
		} else if err != nil {
			return nil, auth.ErrUnanswered
		}
		defer lookups.End()
		lookup.Header[forwardedFor] = r.Header[forwardedFor]
		answer, err := askKeystone(ctx, i.transport, i.catalogs, lookup)
		if err != nil {
			lookups.Unanswered(0)
			return nil, err
		}
		delay, throttled := limit.Throttled(&http.Response{StatusCode: answer.Status, Header: answer.Header})
		if throttled || answer.Status >= http.StatusInternalServerError {
			lookups.Unanswered(delay)
			return nil, fmt.Errorf("the lookup got status %d", answer.Status)
		}
		if answer.Succeeded() {
			lookups.FoundValid()
		}
		return answer, nil
	}
	learn := func(grant keystone.Grant) { i.catalogs.learn(r.Context(), grant) }
	return i.tokens.LookUp(r.Context(), d.Token, ask, learn)
}
