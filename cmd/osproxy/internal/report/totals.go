package report

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy"
)

// Totals counts the requests of a run.
type Totals struct {
	Requests int `json:"requests"`
	// Waited counts those that waited in the proxy, for WaitTime in all.
	Waited      int     `json:"held"`
	WaitTime    Seconds `json:"held_seconds"`
	LongestWait Seconds `json:"longest_held_seconds"`
	// Merged requests were answered by another request's call.
	Merged int `json:"merged"`
	// Retries counts the throttled and failed answers that the client never saw.
	Retries int `json:"retries"`
	// Failed requests got an error from the cloud or no answer, or their client gave up.
	Failed int `json:"failed"`
	// Refused requests were refused by the proxy. The guard's refusals are LoginsKept.
	Refused int `json:"refused"`
	// LoginsRefused were refused by Keystone.
	LoginsRefused int `json:"logins_refused"`
	// LoginsKept were not sent to Keystone, to keep an account from locking.
	LoginsKept int `json:"logins_kept"`

	waits waits
}

func (t *Totals) add(f proxy.Finished) {
	t.Requests++
	t.Retries += int(f.Trace.Retries.Load())
	if waited := f.Trace.Waited(); waited > 0 {
		t.Waited++
		t.WaitTime += seconds(waited)
		t.LongestWait = max(t.LongestWait, seconds(waited))
		t.waits[causeOf(f.Trace)] += waited
	}
	if f.Trace.Merged.Load() {
		t.Merged++
	}
	checksPassword := f.Call.Kind != keystone.NotGuarded && f.Call.Kind != keystone.UserUpdate
	switch {
	case !isError(f):
	case f.Error != nil && f.Error.Reason == apierror.ReasonLockout:
		t.LoginsKept++
	case f.Error != nil && f.Error.Reason != "":
		t.Refused++
	case checksPassword && f.Status == http.StatusUnauthorized:
		t.LoginsRefused++
	default:
		t.Failed++
	}
}

// String begins the closing line. It leaves out what did not happen.
func (t Totals) String() string {
	if t.Requests == 0 {
		return "the command sent no request to a cloud"
	}
	var parts []string
	for _, part := range []struct {
		count int
		text  string
	}{
		{t.Waited, fmt.Sprintf("%d waited up to %s %s", t.Waited, t.LongestWait, t.waits)},
		{t.Merged, count(t.Merged, "call") + " saved by merging"},
		{t.Retries, count(t.Retries, "call") + " retried"},
		{t.Failed, fmt.Sprintf("%d failed", t.Failed)},
		{t.Refused, fmt.Sprintf("%d refused by the proxy", t.Refused)},
		{t.LoginsRefused, count(t.LoginsRefused, "login") + " refused by Keystone"},
		{t.LoginsKept, count(t.LoginsKept, "login") + " kept from Keystone"},
	} {
		if part.count > 0 {
			parts = append(parts, part.text)
		}
	}
	if parts == nil {
		parts = []string{"none waited", "none failed"}
	}
	return count(t.Requests, "request") + ": " + strings.Join(parts, ", ")
}

// Errors counts the requests that did not succeed, for whatever cause.
func (t Totals) Errors() int { return t.Failed + t.Refused + t.LoginsRefused + t.LoginsKept }
