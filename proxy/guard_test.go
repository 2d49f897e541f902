package proxy_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestAFailedLoginIsLoggedWithItsUser(t *testing.T) {
	r := newRig(t)
	r.want(r.login("/v3/auth/tokens", "hunter2"), 201)
	r.want(r.do(http.MethodPost, "/v3/auth/tokens", loginBody("BOB", "stale")), 401)
	r.awaitLogLine(`"status":401`, `"user":"BOB@default"`)

	r.want(r.do(http.MethodPost, "/v3/auth/tokens", loginBody("my-password", "bob")), 401)
	r.awaitLogLine(`"status":401`, `"user":"#`)
	if log := r.log.String(); strings.Contains(log, "my-password") {
		t.Errorf("a name that never logged in is in the log:\n%s", log)
	}
}
