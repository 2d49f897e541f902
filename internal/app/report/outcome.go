package report

import (
	"net/http"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy"
)

// outcome is how a request ended, as its user would judge it.
type outcome int

const (
	answered outcome = iota
	// failed is an error from the cloud, no answer from it, or a client that gave up.
	failed
	// refused is the proxy's own refusal.
	refused
	loginRefused
	// loginKept was not sent to Keystone, to keep its account from locking.
	loginKept
)

func outcomeOf(f proxy.Finished) outcome {
	switch {
	case f.Error != nil && f.Error.Reason == metrics.ReasonLockout:
		return loginKept
	case f.Error != nil && f.Error.Reason != "":
		return refused
	case f.Status < http.StatusBadRequest || f.Error == nil && isExpected(f):
		return answered
	case checksPassword(f.Call) && f.Status == http.StatusUnauthorized:
		return loginRefused
	}
	return failed
}

func checksPassword(call keystone.Call) bool {
	return call.Kind != keystone.NotGuarded && call.Kind != keystone.UserUpdate
}

// isExpected is true of the error statuses that a client gets in its ordinary work.
func isExpected(f proxy.Finished) bool {
	switch f.Status {
	case http.StatusNotFound: // it looks for a name, or waits until something is gone
		return f.Method == http.MethodGet || f.Method == http.MethodHead || f.Method == http.MethodDelete
	case http.StatusUnauthorized: // it asks for versions without a token, or Keystone asks for a second factor
		return f.Discovery && f.Token == "" || f.Header.Get("Openstack-Auth-Receipt") != ""
	}
	return false
}
