package proxy_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestTheAccessLogSpellsOutControlCharacters(t *testing.T) {
	const hostile, spelt = "a\u009b2J\u202eb", `a\\u009b2J\\u202eb`
	r := newRig(t)
	_, nova := r.mount("compute", "/v2", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Openstack-Request-Id", hostile) })
	r.want(r.get(nova+"/%7F"+url.PathEscape(hostile)+"/tokens/secret", "User-Agent", hostile, "Traceparent", hostile), 200)
	r.awaitLogLine(`/\\x7f`+strings.ToLower(spelt)+`/tokens/..."`, `"user_agent":"`+spelt, `"request_id":"`+spelt, `"traceparent":"`+spelt)
	if log := r.log.String(); strings.ContainsAny(log, "\x7f\u009b\u202e") {
		t.Errorf("got %q", log)
	}
}
