package proxy

import (
	"context"
	"net/http"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/request"
)

// identifier finds whose a token is.
type identifier struct {
	tokens    *auth.Tokens
	catalogs  *catalogs
	limits    *limits
	transport http.RoundTripper
	noLookups bool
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
	if err != nil {
		return &nobody
	}
	return identity
}

// lookUp asks Keystone for a token's user and catalog, at the address's expense.
func (i *identifier) lookUp(d *request.Description, r *http.Request) (*keystone.Identity, error) {
	if i.noLookups {
		return nil, auth.ErrNoLookup
	}
	ask := func(ctx context.Context, lookup keystone.Request) (*keystone.Answer, error) {
		ticket, allowed := i.limits.rates.ReserveLookup(d.Address)
		if !allowed {
			return nil, auth.ErrNoLookup
		}
		lookup.Header[forwardedFor] = r.Header[forwardedFor]
		answer, err := askKeystone(ctx, i.transport, i.catalogs, lookup)
		if err == nil && answer.Status == http.StatusOK {
			i.limits.rates.Refund(ticket)
		}
		return answer, err
	}
	learn := func(grant keystone.Grant) { i.catalogs.learn(r.Context(), grant) }
	return i.tokens.LookUp(r.Context(), d.Token, ask, learn)
}
