package auth

import (
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/metrics"
)

// refusal is what the client is told of a verdict that sends nothing. It reads
// the same for an account that does not exist.
func (r ruling) refusal() error {
	switch r.Verdict {
	case Refuse:
		return apierror.New(http.StatusUnauthorized, metrics.ReasonLockout,
			"Unauthorized: Keystone has already refused this user and password, so they were not sent again, "+
				"which could lock the account. Correct the password. If it is right, run `osproxy release USER` beside the proxy.")
	case NoBudget:
		return apierror.New(http.StatusTooManyRequests, metrics.ReasonLockout,
			"Too many requests: this password was not tried, since one more failure could lock the account. "+
				"Run `osproxy release USER` beside the proxy; if that is not enough, log in once without the proxy or "+
				"have an administrator reset the account, then run `osproxy release USER --reset`.").After(time.Minute)
	case TooManyGuesses:
		wait := r.Until.Sub(r.now)
		return apierror.New(http.StatusTooManyRequests, metrics.ReasonLockout,
			"Too many requests: too many different passwords were offered for this user, so none is tried for %s s. "+
				"Wait, or run `osproxy release USER` beside the proxy.", apierror.Seconds(wait)).After(wait)
	}
	cause := "cannot be read or written"
	if errors.Is(r.storeErr, store.ErrFull) {
		cause = "is full (`osproxy release --unconfirmed --reset` makes room)"
	}
	return apierror.New(http.StatusServiceUnavailable, "",
		"this password was not sent, since the store that keeps accounts from being locked %s. The proxy's log has the details.",
		cause).After(5 * time.Second)
}

func errQueued() error {
	return apierror.New(http.StatusTooManyRequests, metrics.ReasonLockout,
		"Too many requests: other logins are ahead of this one. Try again.").After(time.Second)
}

func errNotAnswering() error {
	return apierror.New(http.StatusServiceUnavailable, "",
		"Keystone is not answering logins. No password is sent until it does, since a lost answer may count as a failure. Try again.",
	).After(5 * time.Second)
}
