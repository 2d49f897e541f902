package auth

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// proof is an unscoped token that shows a password to be right. It never leaves the proxy.
type proof struct {
	token string
	until time.Time // for login.reuse
}

var errProveAgain = errors.New("the proof no longer stands")

// proveAndIssue proves the password alone, then gets the token that the client asked for.
func (v *visit) proveAndIssue(ctx context.Context) (*keystone.Answer, error) {
	if answer, done, err := v.reuse(ctx); done {
		return answer, err
	}
	tradable := v.login.tradable
	for {
		answer, err := v.attempt(ctx, Prove, v.login.unscoped(v.login.user), "", true)
		switch outcome := outcomeOf(answer, err); {
		case err != nil:
			return nil, err
		case outcome == Unchecked && !answer.Busy():
			return v.direct(ctx) // this cloud has no unscoped login
		case outcome != Accepted:
			return answer, nil
		}
		if token := answer.Header.Get(subjectTokenHeader); tradable && token != "" {
			if answer, done, err := v.trade(ctx, token); done {
				return answer, err
			}
			tradable = false
		}
		// Nobody gets past a second factor, or a refused trade, on a shared proof.
		if answer, err = v.attempt(ctx, FollowUp, v.login.asWritten(), "", false); !errors.Is(err, errProveAgain) {
			return answer, err
		}
		if time.Now().After(v.deadline) {
			return nil, errQueued()
		}
	}
}

// direct lets the client's own request be the proof.
func (v *visit) direct(ctx context.Context) (*keystone.Answer, error) {
	return v.attempt(ctx, Prove, v.login.asWritten(), v.login.circumstances(), false)
}

// change forwards a password change, and then proves the new password: Keystone
// zeroes the count on a change only if the old one had not expired.
func (v *visit) change(ctx context.Context) (*keystone.Answer, error) {
	answer, err := v.direct(ctx)
	if err == nil && answer.Succeeded() && v.login.Kind == keystone.ChangeV3 && v.Unscoped {
		proving := *v
		proving.login = v.login.withNewPassword()
		_, _ = proving.attempt(ctx, Prove, proving.login.unscoped(proving.login.user), "", true) // else the next login will
	}
	return answer, err
}

// reuse issues a token from an earlier login's proof, under login.reuse.
func (v *visit) reuse(ctx context.Context) (answer *keystone.Answer, done bool, err error) {
	if v.Reuse == 0 || !v.login.tradable {
		return nil, false, nil
	}
	// The record is asked first, so that a held login cannot tell by its timing whether there is a proof.
	if _, err := v.attempt(ctx, Reuse, keystone.Request{}, "", false); err != nil {
		return nil, !errors.Is(err, errProveAgain), err
	}
	kept, _ := v.accepted.GetIfPresent(v.credential())
	if kept.token == "" || time.Now().After(kept.until) {
		return nil, false, nil
	}
	return v.trade(ctx, kept.token)
}

// trade is done unless Keystone turned the proof's token down.
func (v *visit) trade(ctx context.Context, token string) (answer *keystone.Answer, done bool, err error) {
	answer, err = v.send(ctx, v.login.trade(token))
	return answer, err != nil || answer.Status == http.StatusCreated || answer.Busy(), err
}

// keepProof notes that this process saw the login's password accepted.
func (v *visit) keepProof(answer *keystone.Answer, grant keystone.Grant, shared bool) {
	var kept proof
	if shared && v.Reuse > 0 {
		// A traded token expires with its parent, so the parent must have most of its life ahead.
		kept = proof{answer.Header.Get(subjectTokenHeader), time.Now().Add(min(v.Reuse, time.Until(grant.Expires)/2))}
	}
	v.accepted.Set(v.credential(), kept)
	v.regulars.Set(regular{v.login.Client.Address, v.login.Spelling}, grant.User)
}
