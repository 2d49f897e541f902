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

// Rule names the limit that refused the request, or that it waited for longest. Any limit but a
// rate rule is named by its reason in brackets, which no configured name has.
func (f Finished) Rule() string {
	switch rule, waitedFor := f.Trace.RuleName(), f.Trace.WaitReason(); {
	case f.refusedByLimit() && (rule == "" || f.Error.Reason != apierror.ReasonRate):
		return "(" + f.Error.Reason + ")"
	case !f.refusedByLimit() && waitedFor != "" && waitedFor != apierror.ReasonRate:
		return "(" + waitedFor + ")"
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
