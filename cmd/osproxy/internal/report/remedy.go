package report

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy"
)

// maxHolds are told of in one run.
const maxHolds = 100

type hold struct {
	account string
	status  int
}

// tellOfHold repeats what the guard told a client, once: many clients retry in silence, or bury the message.
func (r *Run) tellOfHold(f proxy.Finished) {
	account := f.Trace.Account.Load()
	if account == nil || f.Error == nil || f.Error.Reason != apierror.ReasonLockout && f.Error.Status != http.StatusServiceUnavailable {
		return
	}
	key := hold{*account, f.Error.Status}
	r.mu.Lock()
	isNew := !r.holds[key] && len(r.holds) < maxHolds
	if isNew {
		r.holds[key] = true
	}
	r.mu.Unlock()
	if isNew {
		// The name that the client gave may be a mistyped password.
		name := f.Login.Spelling.String()
		r.log.Warn(strings.NewReplacer(strconv.Quote(name), strconv.Quote(*account), name, *account).Replace(f.Error.Message))
	}
}
