package auth

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/apierror"
)

// Refused reports whether the results of Guard.Login are Keystone's 401 for the secret, or the guard's repeat of one.
// A receipt, an expired password, a wrong project and any other hold are not.
func Refused(answer *keystone.Answer, err error) bool {
	if err != nil {
		local, isLocal := errors.AsType[*apierror.Error](err)
		return isLocal && local.Status == http.StatusUnauthorized && !errors.Is(err, errWrongScope)
	}
	return answer.Status == http.StatusUnauthorized && !answer.HasReceipt() && !answer.SaysExpired()
}

// ForgetRefusal lets a login's secret be tried again at once. What it has spent stays, so the budget holds.
func (g *Guard) ForgetRefusal(ctx context.Context, l *Login) error {
	if !l.HasPassword {
		g.failures.answers.Delete(g.failureKey(l))
		return nil
	}
	f := g.newFlow(l, nil)
	f.locate(ctx)
	if err := f.hashPassword(ctx); err != nil {
		return err
	}
	return g.records.apply(ctx, f.key, func(r *lockout.Record, _ time.Time, _ bool) { r.ForgetRefusal(l.Spelling, f.password) })
}
