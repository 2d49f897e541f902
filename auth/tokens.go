package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/metrics"
)

const (
	maxTokens        = 200_000
	maxUnknownTokens = 10_000
	lookupTimeout    = 3 * time.Second
	// How long a token that has no user is not asked about again.
	invalidFor     = time.Minute
	unansweredFor  = 5 * time.Second
	minTokenMemory = 5 * time.Minute
)

// What a lookup can find instead of a user.
var (
	ErrInvalidToken = errors.New("the token is not valid")
	ErrNoLookup     = errors.New("the token could not be looked up")
)

// Tokens knows whose each token is. That decides who pays for a request, never who may make it.
type Tokens struct {
	// Made-up tokens have a cache of their own, so they cannot push out real ones.
	valid, unknown *otter.Cache[digest, *holder]
	metrics        *metrics.Metrics
}

type holder struct {
	keystone.Identity
	until time.Time
	err   error
}

// NewTokens returns an empty Tokens.
func NewTokens(m *metrics.Metrics) *Tokens {
	return &Tokens{
		valid:   otter.Must(&otter.Options[digest, *holder]{MaximumSize: maxTokens}),
		unknown: otter.Must(&otter.Options[digest, *holder]{MaximumSize: maxUnknownTokens}),
		metrics: m,
	}
}

// TokenOf returns the token that a service would take a request's user from.
func TokenOf(header http.Header) string {
	for _, name := range []string{authTokenHeader, "X-Storage-Token"} {
		if values := header[name]; len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

func tokenDigest(token string) digest {
	var room [512]byte // most tokens fit, and need no allocation
	return sha256.Sum256(append(room[:0], token...))
}

// Known returns a token's identity, if it has been seen.
func (t *Tokens) Known(token string) (*keystone.Identity, bool) {
	known, ok := t.valid.GetIfPresent(tokenDigest(token))
	if !ok || time.Until(known.until) < 0 {
		return nil, false
	}
	return &known.Identity, true
}

// Learn notes a token that Keystone has just issued or confirmed.
func (t *Tokens) Learn(token string, grant keystone.Grant) {
	if token != "" && grant.User.ID != "" {
		until := time.Now().Add(max(time.Until(grant.Expires), minTokenMemory))
		t.valid.Set(tokenDigest(token), &holder{Identity: grant.Identity, until: until})
	}
}

// LookUp asks Keystone about a token, with the token itself as the credential.
// Requests that arrive with it meanwhile share the one lookup. found sees the
// grant before any of them goes on.
func (t *Tokens) LookUp(ctx context.Context, token string, send keystone.Send, found func(keystone.Grant)) (*keystone.Identity, error) {
	key := tokenDigest(token)
	t.unknown.ComputeIfPresent(key, func(last *holder) (*holder, otter.ComputeOp) {
		if time.Until(last.until) < 0 {
			return nil, otter.InvalidateOp
		}
		return last, otter.CancelOp
	})
	result, err := t.unknown.Get(ctx, key, otter.LoaderFunc[digest, *holder](func(ctx context.Context, _ digest) (*holder, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
		defer cancel()
		answer, err := send(ctx, keystone.Request{Method: http.MethodGet, Path: "/v3/auth/tokens", Header: http.Header{
			authTokenHeader: {token}, subjectTokenHeader: {token}, "Openstack-Identity-Access-Rules": {"1.0"},
		}})
		label, result := "error", &holder{until: time.Now().Add(unansweredFor), err: ErrNoLookup}
		switch {
		case errors.Is(err, ErrNoLookup):
			t.metrics.Lookups.WithLabelValues("skipped").Inc()
			return nil, err
		case err != nil:
		case answer.Status == http.StatusUnauthorized || answer.Status == http.StatusNotFound:
			label, result = "invalid", &holder{until: time.Now().Add(invalidFor), err: ErrInvalidToken}
		case answer.Succeeded():
			if grant, _ := keystone.ReadGrant(answer.Body); grant.User.ID != "" {
				found(grant)
				t.Learn(token, grant)
				label, result.Identity, result.err = "valid", grant.Identity, nil
			}
		}
		t.metrics.Lookups.WithLabelValues(label).Inc()
		return result, nil
	}))
	if err != nil {
		return nil, ErrNoLookup
	}
	return &result.Identity, result.err
}
