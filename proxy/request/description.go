// Package request says what the proxy knows of a client's request. Every stage
// finds that in the request's context.
package request

import (
	"context"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/catalog"
)

// Description is made once, before the first stage, and never changed. It also
// goes with each request that a stage sends on the client's behalf.
type Description struct {
	Arrived time.Time
	// Deadline ends all waiting and retrying.
	Deadline time.Time

	// Address is the client's: an IP address, or for IPv6 its /64.
	Address   string
	UserAgent string
	// ProxyURL is the proxy's scheme and host, as the client knows them. It is empty where URLs are kept.
	ProxyURL string

	Method string
	// Path is escaped as the client sent it.
	Path  string
	Route catalog.Route
	// VersionDocument is set for a read of a version document.
	VersionDocument bool

	Token string
	// Identity is nobody without a valid token. For a login it is whoever last
	// logged in from this address under the same name.
	Identity *keystone.Identity

	// Call says whether, and how, the request checks or resets a password.
	Call keystone.Call
	// Login is set for a login or a password change.
	Login *auth.Login
	// LoginError says why Login could not be read.
	LoginError error

	// BeforeWait, if set, reserves the memory that the request takes while it waits. Its error is a refusal.
	BeforeWait func() error

	Trace *Trace
}

// Service is the catalog's type of the request's service.
func (d *Description) Service() string {
	if d.Route.Endpoint == nil {
		return catalog.Unknown
	}
	return d.Route.Endpoint.Type
}

// Owner is who waits and pays by default: the user, or for want of one the address.
func (d *Description) Owner() (owner string, verified bool) {
	if d.Login != nil || d.Identity.User.ID == "" {
		return d.Address, false
	}
	return d.Identity.User.ID, true
}

type descriptionKey struct{}

// NewContext returns a context that carries d.
func NewContext(parent context.Context, d *Description) context.Context {
	return context.WithValue(parent, descriptionKey{}, d)
}

// From returns the description in a context that came from NewContext.
func From(ctx context.Context) *Description {
	return ctx.Value(descriptionKey{}).(*Description)
}
