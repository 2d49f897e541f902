package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/metrics"
)

const (
	maxTokens        = 200_000
	maxUnknownTokens = 10_000
	lookupTimeout    = 3 * time.Second
	// How long a token is not asked about again, after an answer and after none.
	answeredFor   = time.Minute
	unansweredFor = 5 * time.Second
	// minTokenMemory is for a token whose expiry cannot be read, or that Keystone confirms after it.
	minTokenMemory = 5 * time.Minute
)

// What a lookup can find instead of a user.
var (
	ErrInvalidToken = errors.New("the token is not valid")
	// ErrNoLookup says that the proxy or Keystone does not allow the lookup.
	ErrNoLookup = errors.New("the token may not be looked up")
	// ErrUnanswered says that Keystone is down or busy, and so nothing about the token.
	ErrUnanswered = errors.New("the token could not be looked up")
)

// Tokens knows whose each token is. That decides who pays for a request, never who may make it.
type Tokens struct {
	// Made-up tokens have a cache of their own, so they cannot push out real ones.
	valid, lookedUp cache.Cache[tokenKey, *tokenEntry]
	metrics         *metrics.Metrics
}

// tokenKey is a token's SHA-256.
type tokenKey [sha256.Size]byte

type tokenEntry struct {
	keystone.Identity
	until time.Time
	err   error
}

// NewTokens returns an empty Tokens.
func NewTokens(m *metrics.Metrics) *Tokens {
	return &Tokens{
		valid:    cache.New[tokenKey, *tokenEntry](maxTokens),
		lookedUp: cache.New[tokenKey, *tokenEntry](maxUnknownTokens),
		metrics:  m,
	}
}

// TokenOf returns the token that a service would take a request's user from.
func TokenOf(header http.Header) string {
	for _, name := range []string{"X-Auth-Token", "X-Storage-Token"} {
		if values := header[name]; len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

func tokenDigest(token string) tokenKey {
	var room [512]byte // most tokens fit, and need no allocation
	return sha256.Sum256(append(room[:0], token...))
}

// Known returns a token's identity, if it has been seen.
func (t *Tokens) Known(token string) (*keystone.Identity, bool) {
	known, ok := t.valid.Get(tokenDigest(token))
	if !ok || time.Until(known.until) < 0 {
		return nil, false
	}
	return &known.Identity, true
}

// Learn notes a token that Keystone has just issued or confirmed.
func (t *Tokens) Learn(token string, grant keystone.Grant) {
	if token != "" && grant.User.ID != "" {
		until := time.Now().Add(max(time.Until(grant.Expires), minTokenMemory))
		t.valid.Set(tokenDigest(token), &tokenEntry{Identity: grant.Identity, until: until})
	}
}

// LookUp asks Keystone about a token, with the token itself as the credential.
// Requests that arrive with it meanwhile share the one lookup. found sees the
// grant, with the catalog's own bytes, before any of them goes on. send may
// decline with ErrNoLookup or ErrUnanswered, which is not remembered.
func (t *Tokens) LookUp(ctx context.Context, token string, send keystone.Send, found func(keystone.Grant)) (*keystone.Identity, error) {
	key := tokenDigest(token)
	t.lookedUp.Update(key, func(last *tokenEntry, exists bool) (*tokenEntry, cache.Op) {
		if exists && time.Until(last.until) < 0 {
			return nil, cache.Drop
		}
		return last, cache.Keep
	})
	entry, err := t.lookedUp.Load(ctx, key, func() (*tokenEntry, error) { return t.ask(ctx, token, send, found) })
	if err != nil {
		return nil, err
	}
	return &entry.Identity, entry.err
}

func (t *Tokens) ask(ctx context.Context, token string, send keystone.Send, found func(keystone.Grant)) (*tokenEntry, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	answer, err := send(ctx, keystone.Request{Method: http.MethodGet, Path: "/v3/auth/tokens", Header: http.Header{
		"X-Auth-Token":                    {token},
		"X-Subject-Token":                 {token},
		"Openstack-Identity-Access-Rules": {"1.0"},
	}})
	count := func(result string) { t.metrics.Lookups.WithLabelValues(result).Inc() }
	switch {
	case errors.Is(err, ErrNoLookup), errors.Is(err, ErrUnanswered):
		count("skipped")
		return nil, err
	case err != nil:
		count("error")
		return &tokenEntry{until: time.Now().Add(unansweredFor), err: ErrUnanswered}, nil
	case answer.Status == http.StatusUnauthorized, answer.Status == http.StatusNotFound:
		count("invalid")
		return &tokenEntry{until: time.Now().Add(answeredFor), err: ErrInvalidToken}, nil
	}
	grant, _ := keystone.ReadGrant(answer.Body)
	if !answer.Succeeded() || grant.User.ID == "" {
		count("error")
		return &tokenEntry{until: time.Now().Add(answeredFor), err: ErrNoLookup}, nil
	}
	count("valid")
	found(grant)
	t.Learn(token, grant)
	return &tokenEntry{Identity: grant.Identity, until: time.Now().Add(unansweredFor)}, nil
}
