//go:build e2e && soak

package soak_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// session is a user and the newest of their tokens.
type session struct {
	user  harness.User
	token atomic.Pointer[string]
}

func (s *soak) login(user harness.User) call {
	return call{
		kind: "login", request: s.LoginRequest(s.t.Context(), user), status: http.StatusCreated, login: true,
		check: func(got harness.Response) error {
			switch {
			case !tokenPattern.MatchString(got.Token()) || !strings.Contains(got.Body, user.ID):
				return errors.New("no token for this user: " + got.Body)
			case !strings.Contains(got.Body, s.URL(s.cloud.services.url())+"/compute"),
				strings.Contains(got.Body, s.cloud.services.url()), strings.Contains(got.Body, s.cloud.keystone.url()):
				return errors.New("the catalog does not lead to the proxy: " + got.Body)
			}
			return nil
		},
	}
}

func (s *soak) staleLogin(user harness.User) call {
	return call{kind: "stale login", request: s.LoginRequest(s.t.Context(), user), status: http.StatusUnauthorized, login: true}
}

func (s *soak) renew(client rig.Client, who *session) {
	if got, verdict := s.judge(client, s.login(who.user)); verdict == right {
		who.token.Store(new(got.Token()))
	}
}

// withoutRecord damages a user's record for a while. No password is sent then, so only the witness can serve a login.
func (s *soak) withoutRecord(user harness.User, do func()) {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(keystone.Spelling{Name: user.Name}.Key())))
	paths, _ := filepath.Glob(filepath.Join(s.StateDir, "store", "*", "*", "accounts", "*", name))
	if len(paths) != 1 {
		s.t.Errorf("the records of %s are %q", user.Name, paths)
		return
	}
	record := harness.ReadFile(s.t, paths[0])
	s.replace(paths[0], []byte("damaged"))
	defer s.replace(paths[0], []byte(record))
	do()
}

// rotation changes a password behind the proxy's back. The old one must stop working, and the new one work.
func (s *soak) rotation(user harness.User) func(rig.Client) {
	insist := func(client rig.Client, next func(harness.User) call, user harness.User) {
		for ; !s.t.Failed(); time.Sleep(500 * time.Millisecond) {
			if _, verdict := s.judge(client, next(user)); verdict == right {
				return
			}
		}
	}
	return func(client rig.Client) {
		insist(client, s.login, user)
		s.withoutRecord(user, func() {
			if _, verdict := s.judge(client, s.login(user)); verdict == right {
				s.tally.add("witness", "traded")
			}
		})
		old := user
		user.Password = harness.UniqueName("planted")
		s.cloud.SetPassword(user.ID, user.Password)
		for range 6 {
			insist(client, s.staleLogin, old)
		}
		s.tally.add("password", "changed")
	}
}
