package auth

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
)

const maxUserAgent = 200

// `osproxy release` marks its login with ReleaseHeader, set to ReleaseAsk or
// ReleaseConfirm. With ReleaseHello it only asks whether a guard is there, which
// answers with the same header.
const (
	ReleaseHeader  = "Osproxy-Release"
	ReleaseHello   = "hello"
	ReleaseAsk     = "ask"
	ReleaseConfirm = "confirm"
)

// ErrHello is ReadLogin's error for a ReleaseHello.
var ErrHello = errors.New("it is not a login")

var releases = map[string]lockout.Release{ReleaseAsk: lockout.ReleaseAsked, ReleaseConfirm: lockout.ReleaseConfirmed}

// Login is a login or a password change, and who sent it.
type Login struct {
	keystone.Login
	Client  lockout.Client
	Release lockout.Release

	confirmed atomic.Bool // its name is known to be an account's
}

// ReadLogin reads a request as Keystone would. With an error it returns a Login that names nobody.
func ReadLogin(call keystone.Call, query string, header http.Header, body []byte) (*Login, error) {
	login := &Login{Release: releases[header.Get(ReleaseHeader)]}
	hello := header.Get(ReleaseHeader) == ReleaseHello
	header.Del(ReleaseHeader)
	if hello {
		return login, ErrHello
	}
	read, err := keystone.ReadLogin(call, query, header, body)
	if err == nil {
		login.Login = *read
	}
	return login, err
}

// NewClient keeps as much of a client's own words as is safe to store.
func NewClient(address, userAgent string) lockout.Client {
	userAgent = userAgent[:min(len(userAgent), maxUserAgent)]
	return lockout.Client{Address: address, UserAgent: strings.ToValidUTF8(userAgent, "?")}
}

// Account names a login's user for a log. A name that is not known to have
// logged in is hidden, since it may be a mistyped password.
func (g *Guard) Account(l *Login) string {
	if l.confirmed.Load() {
		return l.Spelling.String()
	}
	return g.cloud.lastView().NameKey.Hide(l.Spelling).String()
}
