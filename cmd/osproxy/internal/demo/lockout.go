package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const (
	threshold   = 5
	staleLogins = 20
)

// rotation is what became of an account whose password changed.
type rotation struct {
	reached, failures int
	locked, newWorks  bool
	// told is the last message that the forgotten job got.
	told string
}

func (s stage) stalePassword(ctx context.Context) error {
	s.say("\n1. A password is changed. A forgotten job logs in %d times with the old one.\n", staleLogins)
	direct, directErr := s.rotate(ctx, s.direct, "alice")
	proxied, proxiedErr := s.rotate(ctx, s.proxied, "bob")
	if err := errors.Join(directErr, proxiedErr); err != nil {
		return err
	}
	account, login := map[bool]string{true: "LOCKED", false: "open"}, map[bool]string{true: "works", false: "REFUSED"}
	s.compare("", "direct", "through osproxy")
	s.compare("logins that reached Keystone", direct.reached, proxied.reached)
	s.compare("failures that it counted", direct.failures, proxied.failures)
	s.compare("the account", account[direct.locked], account[proxied.locked])
	s.compare("a login with the new password", login[direct.newWorks], login[proxied.newWorks])
	if proxied.locked || !proxied.newWorks {
		return errors.New("the proxy let a stale password lock its owner out")
	}
	s.say("\n   The job is told why:\n%s", wrap(proxied.told, "   > "))
	return nil
}

func (s stage) rotate(ctx context.Context, via route, name string) (result rotation, err error) {
	id := s.cloud.AddUser(fakecloud.User{Name: name, Password: "old"})
	if _, err := via.login(ctx, name, "old"); err != nil {
		return result, fmt.Errorf("a login with the right password failed: %w", err)
	}
	s.cloud.SetPassword(id, "new")

	before := s.cloud.Logins()
	for range staleLogins {
		_, err := via.login(ctx, name, "old")
		refusal, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
		if !ok || refusal.Actual != http.StatusUnauthorized {
			return result, errors.Join(errors.New("a login with the old password did not get 401"), err)
		}
		result.told = keystone.ErrorMessage(refusal.Body)
	}
	result.reached, result.failures, result.locked = s.cloud.Logins()-before, s.cloud.Failures(id), s.cloud.Locked(id)
	_, err = via.login(ctx, name, "new")
	result.newWorks = err == nil
	return result, ctx.Err()
}

// wrap breaks text into lines that fit a terminal, each after prefix.
func wrap(text, prefix string) string {
	lines := regexp.MustCompile(`(\S.{0,72}|\S+)(?: +|$)`).ReplaceAllString(text, prefix+"$1\n")
	return strings.TrimSuffix(lines, "\n")
}
