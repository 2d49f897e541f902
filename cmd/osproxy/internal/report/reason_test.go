package report

import (
	"net/http"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy"
)

func TestAnErrorHasItsReasonAndNoSecret(t *testing.T) {
	withBody := func(f *proxy.Finished) { f.Request.ContentLength = -1 }
	for _, c := range []struct {
		exchange
		want string
	}{
		{exchange{status: 409, edit: withBody, body: `{"NeutronError": {"type": "OverQuota", "message": "Quota exceeded.", "detail": ""}}`}, "Quota exceeded."},
		{exchange{status: 400, body: `{"badRequest": {"code": 400, "message": "Invalid volume: it is attached."}}`}, "Invalid volume: it is attached."},
		{exchange{status: 409, body: `{"debuginfo": null, "faultstring": "It is immutable."}`}, "It is immutable."},
		{exchange{status: 409, body: `{"errors": [{"title": "detail", "detail": "In use."}]}`}, "In use."},
		{exchange{status: 403, body: gzipped(`{"message": "No."}`), header: http.Header{"Content-Encoding": {"gzip"}}}, "No."},
		{exchange{status: 502, edit: func(f *proxy.Finished) { f.Error = apierror.New(502, "", "it is down.") }}, "osproxy: it is down."},
		{exchange{status: 503, body: `<html>`}, ""},
		{exchange{status: 409, body: `{"message": "` + strings.Repeat("a ", 500) + `"}`}, strings.Repeat("a ", maxReason/2) + "..."},

		{exchange{status: 400, edit: withBody, body: `{"NeutronError": {"type": "InvalidInput", "message": "psk hunter2 is short"}}`}, "InvalidInput"},
		{exchange{status: 500, edit: withBody, body: `{"error": {"type": "no hunter2", "message": "hunter2"}}`}, ""},
		{exchange{status: 400, body: `{"message": "hunter2"}`, edit: func(f *proxy.Finished) { f.Request.URL.RawQuery = "sig=hunter2" }}, ""},
		{exchange{status: 401, body: `{"message": "Bad: hunter2."}`, edit: func(f *proxy.Finished) { f.Token = "hunter2" }}, "Bad: ***."},
		{exchange{status: 403, body: `{"message": "Bad: ` + strings.Repeat("hunter2", 9) + `"}`}, "Bad: ***"},
		{exchange{status: 500, body: `{"message": "No mysql://nova:hunter2@db\nTraceback: hunter2"}`}, "No mysql://***@db"},
		{exchange{status: 403, path: "/v1/secrets/hunter2", body: `{"message": "hunter2"}`}, ""},
		{exchange{status: 403, service: "object-store", path: "/v1/AUTH_a/hunter2", body: `{"message": "hunter2"}`}, ""},
	} {
		r := newRig(t, "run.json")
		r.play(c.exchange, c.exchange)
		if got := r.finishJSON().Routes[0].ErrorReasons; len(got) != 1 || got[0] != (ErrorReason{c.status, 2, c.want}) {
			t.Errorf("%.80s: got %+v, want %q", c.body, got, c.want)
		}
	}
}
