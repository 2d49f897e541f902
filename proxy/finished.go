package proxy

import (
	"cmp"
	"net/http"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy/request"
)

// Finished is a request that has ended.
type Finished struct {
	*request.Description
	Request *http.Request
	Status  int
	Header  http.Header // the answer's
	// Error is set if the proxy answered itself.
	Error *apierror.Error
}

// RequestID is the cloud's name for the call.
func (f Finished) RequestID() string {
	return cmp.Or(f.Header.Get("X-Openstack-Request-Id"), f.Header.Get("X-Compute-Request-Id"), f.Header.Get("X-Trans-Id"))
}

// Rule names what refused or held the request, if a limit did. Any limit but a
// rate rule is named by its reason in brackets, which no configured name has.
func (f Finished) Rule() string {
	switch rule := f.Trace.RuleName(); {
	case f.refusedByLimit() && (rule == "" || f.Error.Reason != apierror.ReasonRate):
		return "(" + f.Error.Reason + ")"
	case rule == "" && f.Trace.HoldReason() != "":
		return "(" + f.Trace.HoldReason() + ")"
	default:
		return rule
	}
}

func (f Finished) refusedByLimit() bool {
	if f.Error == nil || f.Error.Status != http.StatusTooManyRequests {
		return false
	}
	return f.Error.Reason != "" && f.Error.Reason != apierror.ReasonLockout
}

// verifiedUser is who the request's token, or its accepted login, stands for. It is nil for a stranger.
func (f Finished) verifiedUser() *keystone.Entity {
	if identity := f.Trace.LoggedIn.Load(); identity != nil {
		return &identity.User
	}
	if _, verified := f.Owner(); verified {
		return &f.Identity.User
	}
	return nil
}
