package auth

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/cache"
)

const (
	// minTokenLife is what a traded token must have left: it expires with its witness.
	minTokenLife = 5 * time.Minute
	// checkPause parts two questions to Keystone about one witness.
	checkPause = 2 * time.Second
)

// witness is the unscoped token of a password's latest proof. It never leaves memory but for Keystone.
type witness struct {
	token    string
	password lockout.Hash
	proved   time.Time
	life     time.Duration

	checks    *rate.Limiter
	isRevoked atomic.Bool
}

func (w *witness) isUsable() bool {
	return w != nil && time.Since(w.proved) < w.life-min(minTokenLife, w.life/2)
}

// isWithin reports whether login.reuse covers the witness, which must have half its life ahead.
func (w *witness) isWithin(reuse time.Duration) bool {
	return w != nil && time.Since(w.proved) < min(reuse, w.life/2)
}

type witnesses struct {
	byCredential cache.Cache[digest, *witness]
	latest       cache.Cache[string, *witness] // by user id
}

func (ws *witnesses) keep(credential digest, password lockout.Hash, proof *keystone.Answer, grant keystone.Grant) {
	token := proof.Header.Get(keystone.SubjectTokenHeader)
	if token == "" || grant.Expires.IsZero() {
		ws.byCredential.Delete(credential) // the user may have been given a second factor
		return
	}
	w := &witness{
		token: token, password: password, proved: time.Now(), life: time.Until(grant.Expires),
		checks: rate.NewLimiter(rate.Every(checkPause), 1),
	}
	ws.byCredential.Set(credential, w)
	ws.latest.Set(grant.User.ID, w)
}

func (ws *witnesses) of(credential digest) *witness {
	w, _ := ws.byCredential.Get(credential)
	return w
}

// tokenCheck reports whether Keystone says that a token is not valid.
type tokenCheck func(ctx context.Context, token string) bool

func (f *flow) tokenIsRejected(ctx context.Context, token string) bool {
	answer, err := f.keystone(ctx, f.login.Validation(token))
	return err == nil && (answer.Status == http.StatusUnauthorized || answer.Status == http.StatusNotFound)
}

// revoked returns the password of a user's witness, if Keystone has revoked that before its time.
func (ws *witnesses) revoked(ctx context.Context, isRejected tokenCheck, userID string) lockout.Hash {
	w, _ := ws.latest.Get(userID)
	if w.isUsable() && (w.isRevoked.Load() || w.checks.Allow() && w.check(ctx, isRejected)) {
		return w.password
	}
	return ""
}

// forgetIfRevoked follows a refusal. A witness that is revoked already cannot
// show that the password changed after it.
func (ws *witnesses) forgetIfRevoked(ctx context.Context, isRejected tokenCheck, userID string, refused lockout.Hash) {
	w, _ := ws.latest.Get(userID)
	if w.isUsable() && (w.password == refused || w.isRevoked.Load() || w.check(ctx, isRejected)) {
		ws.latest.Delete(userID)
	}
}

func (w *witness) check(ctx context.Context, isRejected tokenCheck) (revoked bool) {
	ctx, cancel := context.WithTimeout(ctx, checkPause)
	defer cancel()
	if isRejected(ctx, w.token) {
		w.isRevoked.Store(true)
	}
	return w.isRevoked.Load()
}
