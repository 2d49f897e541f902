package report

import (
	"testing"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy"
)

func TestAHoldIsToldOfAtOnceAndOnlyOnce(t *testing.T) {
	r := newRig(t, "", quiet)
	for _, c := range []struct {
		account string
		status  int
		reason  string
		want    string
	}{
		{"ann", 401, apierror.ReasonLockout, `osproxy: warning: "ann" must wait.` + "\n"},
		{"ann", 401, apierror.ReasonLockout, ""},
		{"#5f3a", 401, apierror.ReasonLockout, `osproxy: warning: "#5f3a" must wait.` + "\n"},
		{"ann", 503, "", `osproxy: warning: "ann" must wait.` + "\n"},
		{"ann", 429, apierror.ReasonRate, ""},
		{"ann", 502, "", ""},
	} {
		r.play(exchange{status: c.status, edit: func(f *proxy.Finished) {
			f.Login = new(auth.Login)
			f.Login.Spelling.Name = "hunter2"
			f.Trace.Account.Store(&c.account)
			f.Error = apierror.New(c.status, c.reason, "%q must wait.", f.Login.Spelling.String())
		}})
		if got := r.stderr.take(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
