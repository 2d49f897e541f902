package follow

import (
	"cmp"
	"context"
	"net/http"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
)

// Above returns guard.Login, with following if cfg asks for it. cfg and guard are one cloud's.
func (f *Follower) Above(guard *auth.Guard, cfg *config.Config) func(context.Context, *auth.Login, keystone.Send) (*keystone.Answer, error) {
	if len(cfg.Login.Follow) == 0 {
		return guard.Login
	}
	f.refresh(cfg.Login.Follow) // a reload may have added one
	return func(ctx context.Context, written *auth.Login, send keystone.Send) (*keystone.Answer, error) {
		if offered, ok := credentialOf(written); ok {
			if e, own := f.find(cfg, offered); e != nil {
				return (&login{f, guard, send, written, e, own}).run(ctx)
			}
		}
		return guard.Login(ctx, written, send)
	}
}

// login is a token request with a secret that an entry has had.
type login struct {
	*Follower
	guard   *auth.Guard
	send    keystone.Send
	written *auth.Login
	entry   *entry
	own     candidate
}

// result is what the guard made of one secret.
type result struct {
	answer  *keystone.Answer
	err     error
	refused bool
	// won is set with a token, and user names its user.
	won  owner
	user string
}

func (l *login) run(ctx context.Context) (*keystone.Answer, error) {
	if l.written.Release != lockout.NoRelease { // a person asks about this very password
		got := l.try(ctx, l.own)
		return got.answer, got.err
	}
	refusal := result{err: apierror.New(http.StatusUnauthorized, apierror.ReasonLockout,
		"Unauthorized: Keystone has already refused this secret, and the file that osproxy follows has none that can take its place. "+
			"Correct the file, or restart this client. If this password is right, run `osproxy release` in this client's shell.")}
	var tried []*secret
	for {
		next, ok := l.next(l.entry, l.own, tried)
		if !ok {
			return refusal.answer, refusal.err
		}
		tried = append(tried, next.secret)
		switch got, isOwn := l.try(ctx, next), next.secret == l.own.secret; {
		case isOwn && got.refused:
			refusal = got
		case isOwn:
			return got.answer, got.err
		case got.refused:
		case got.err != nil, got.answer.Throttled(), got.answer.Status >= http.StatusInternalServerError:
			return got.answer, got.err // a hold or a fault, which the client may outwait
		case got.won.user != "" && l.mayHave(l.own, got.won):
			l.metrics.FollowedLogins.Inc()
			l.audit("audit: login followed: Keystone refuses this client's secret, so another from the file was used. Restart the client", got)
			return got.answer, nil
		default:
			l.own.complaints.Do(func() {
				l.audit("audit: login not followed: the file's secret wins no token that is known to be for this client's user and project", got)
			})
		}
	}
}

func (l *login) audit(message string, got result) {
	l.log.Warn(message, "account", got.user, "address", l.written.Client.Address, "user_agent", l.written.Client.UserAgent, "file", l.entry.path)
}

// try makes the login with one secret, and notes what Keystone said of it.
func (l *login) try(ctx context.Context, c candidate) (got result) {
	request := l.written
	if c.secret != l.own.secret {
		if request, got.err = c.putInto(l.written); got.err != nil {
			return got
		}
	}
	if got.err = c.retrying.Acquire(ctx, 1); got.err != nil {
		return got
	}
	if c.mayRetry.Swap(false) && l.guard.ForgetRefusal(ctx, request) != nil {
		c.mayRetry.Store(true) // for the next login; the guard tells this one what is wrong
	}
	c.retrying.Release(1)

	got.answer, got.err = l.guard.Login(ctx, request, l.send)
	if got.refused = isRefusal(c.credential, got); got.refused {
		l.noteRefused(c.secret)
	}
	if got.err == nil && got.answer.Succeeded() {
		if grant, _ := keystone.ReadGrant(got.answer.Body); grant.User.ID != "" {
			got.won, got.user = owner{cmp.Or(grant.Trustee, grant.User.ID), grant.Project.ID}, grant.User.String()
			l.noteAccepted(c, got.won)
		}
	}
	return got
}

func isRefusal(c credential, got result) bool {
	isDeleted := c.isApplication() && got.err == nil && got.answer.Status == http.StatusNotFound
	return isDeleted || auth.Refused(got.answer, got.err)
}
