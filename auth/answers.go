package auth

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/store"
)

const wayOut = "run `osproxy release` in this client's shell"

// maxRetryAfter is the longest that a client is asked to sleep. Terraform shows nothing meanwhile.
const maxRetryAfter = time.Minute

// heldError is what the client is told of a hold. It reads the same for an account that does not exist.
func heldError(l *Login, ruled ruling) error {
	explained := explainHold(l, ruled)
	if ruled.Reason != lockout.Unavailable {
		explained.Message += fmt.Sprintf(" Attempts spent: %d of %d, at %s.", ruled.Spent, ruled.threshold.Failures-1, ruled.threshold)
	}
	if !ruled.Until.IsZero() && ruled.wait() <= maxRetryAfter && explained.Status != http.StatusUnauthorized {
		return explained.After(ruled.wait())
	}
	return explained
}

func explainHold(l *Login, ruled ruling) *apierror.Error {
	account, waiting := l.Spelling.String(), "Waiting does not help"
	if !ruled.Until.IsZero() {
		waiting = fmt.Sprintf("Waiting helps: this ends at %s, in %s s", ruled.Until.UTC().Format("15:04:05 MST"), apierror.Seconds(ruled.wait()))
	}
	held := func(status int, format string, args ...any) *apierror.Error {
		return apierror.New(status, apierror.ReasonLockout, format, args...)
	}
	failed := func(format string, args ...any) *apierror.Error {
		return apierror.New(http.StatusServiceUnavailable, "", format, args...)
	}
	switch ruled.Reason {
	case lockout.AlreadyRefused:
		return held(http.StatusUnauthorized,
			"Unauthorized: Keystone has already refused this password for %q, so it was not sent again, which could lock the account. "+
				"Correct the password. If it is right, %s. %s.", account, wayOut, waiting)
	case lockout.NoBudget:
		return held(http.StatusTooManyRequests,
			"Too many requests: this password was not tried for %q, since one more failure could lock the account. "+
				"If it is right, %s. %s.", account, wayOut, waiting)
	case lockout.TooManyGuesses:
		sooner := wayOut
		if l.Release != lockout.NoRelease {
			sooner = "ask the operator for `osproxy release " + shellWord(account) + "`"
		}
		return held(http.StatusTooManyRequests,
			"Too many requests: too many different passwords were offered for %q, so none is tried. %s. To try now, %s.",
			account, waiting, sooner)
	case lockout.Unconfirmed:
		return held(http.StatusPreconditionRequired,
			"if this password is wrong, trying it may lock %q. Waiting does not help: `osproxy release --yes` tries it.", account)
	case lockout.UnknownAddress:
		return held(http.StatusForbidden,
			"this try could lock %q, and this address has not logged in as that user. Waiting does not help: run `osproxy release` "+
				"from an address that has, or ask the operator for `osproxy release %s`.", account, shellWord(account))
	case lockout.Paused:
		return held(http.StatusServiceUnavailable, "this password was not tried for %q, since earlier logins got no clear answer and may have counted as failures. "+
			"%s. To try now, %s.", account, waiting, wayOut)
	case lockout.Silent:
		return failed("Keystone is not answering logins like this one for %q. No password is sent until it does, since a lost answer "+
			"may count as a failure. Waiting helps: this ends when Keystone answers. To try now, %s.", account, wayOut)
	}
	cause := "cannot be read or written. Waiting helps if it comes back: `osproxy doctor` beside the proxy names the fault"
	if errors.Is(ruled.storeErr, store.ErrFull) {
		cause = "is full. Waiting does not help: `osproxy release --unconfirmed --reset` beside the proxy makes room"
	}
	return failed("this password was not tried for %q, since the store that keeps accounts from being locked %s.", account, cause)
}

var plainWord = regexp.MustCompile(`^[a-zA-Z0-9@._][a-zA-Z0-9@._-]*$`)

// shellWord is a name as it can safely be pasted into a shell.
func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "ACCOUNT"
}

func errQueued(l *Login) error {
	return apierror.New(http.StatusTooManyRequests, apierror.ReasonLockout,
		"Too many requests: other logins are ahead of this one for %q. Waiting helps: try again in a moment.", l.Spelling.String()).After(time.Second)
}

// errWrongScope marks a 401 that is Keystone's own, in the proxy's clearer words.
var errWrongScope = errors.New("the scope was refused")

func wrongScope(l *Login, refused *keystone.Answer) error {
	explained := apierror.New(http.StatusUnauthorized, "",
		"Unauthorized: the password of %q is right, but Keystone refused the project or domain that the login asked for: "+
			"it does not exist, or the user has no role there. Waiting does not help: check OS_PROJECT_NAME and OS_PROJECT_DOMAIN_NAME.",
		l.Spelling.String())
	explained.Header = http.Header{"X-Openstack-Request-Id": refused.Header["X-Openstack-Request-Id"]}
	return fmt.Errorf("%w: %w", errWrongScope, explained)
}
