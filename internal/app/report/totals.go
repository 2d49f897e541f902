package report

import (
	"fmt"
	"strings"

	"github.com/osproxy/osproxy/proxy"
)

// Totals counts the requests of a run.
type Totals struct {
	Requests int `json:"requests"`
	// Held requests waited in the proxy, for HeldTime in all.
	Held     int     `json:"held"`
	HeldTime Seconds `json:"held_seconds"`
	// Merged requests were answered by another request's call.
	Merged int `json:"merged"`
	// Retries counts the throttled and failed answers that the client never saw.
	Retries int `json:"retries"`
	Failed  int `json:"failed"`
	// Refused requests were refused by the proxy. The guard's refusals are LoginsKept.
	Refused int `json:"refused"`
	// LoginsRefused were refused by Keystone.
	LoginsRefused int `json:"logins_refused"`
	// LoginsKept were not sent to Keystone, to keep an account from locking.
	LoginsKept int `json:"logins_kept"`
}

func (t *Totals) add(f proxy.Finished) {
	t.Requests++
	t.Retries += int(f.Trace.Retries.Load())
	if held := f.Trace.Held.Total(); held > 0 {
		t.Held++
		t.HeldTime += seconds(held)
	}
	if f.Trace.Merged.Load() {
		t.Merged++
	}
	switch outcomeOf(f) {
	case failed:
		t.Failed++
	case refused:
		t.Refused++
	case loginRefused:
		t.LoginsRefused++
	case loginKept:
		t.LoginsKept++
	case answered:
	}
}

// String is the closing line. It leaves out what did not happen.
func (t Totals) String() string {
	if t.Requests == 0 {
		return "the command sent no request to a cloud"
	}
	var parts []string
	for _, part := range []struct {
		count int
		text  string
	}{
		{t.Held, fmt.Sprintf("%d held (%s in all)", t.Held, t.HeldTime)},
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
		parts = []string{"none held", "none failed"}
	}
	return count(t.Requests, "request") + ": " + strings.Join(parts, ", ")
}

// Errors counts the requests that did not succeed, for whatever cause.
func (t Totals) Errors() int { return t.Failed + t.Refused + t.LoginsRefused + t.LoginsKept }
