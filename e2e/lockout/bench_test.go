//go:build e2e

package lockout_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// BenchmarkTwentyProcessesLogIn has them share a state folder, where a password takes a second.
func BenchmarkTwentyProcessesLogIn(b *testing.B) {
	lab := harness.FindLab(b)
	keystone := lab.Forward(b, harness.Keystone)
	front := lab.StartFront(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var due time.Time
		if hasPassword(r) {
			due = time.Now().Add(time.Second)
		}
		answer := httptest.NewRecorder()
		keystone.ServeHTTP(answer, r)
		time.Sleep(time.Until(due))
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	proxies, stateDir := make([]*harness.Proxy, 20), b.TempDir()
	for i := range proxies {
		proxies[i] = lab.NewProxy(b)
		proxies[i].Upstream.AuthURL, proxies[i].StateDir = front+"/identity/v3", stateDir
		proxies[i].Start(b)
	}
	user := lab.NewUser(b)
	for b.Loop() {
		for _, answer := range atOnce(len(proxies), func(i int) harness.Response { return proxies[i].As(user).RawLogin(b) }) {
			answer.Expect(b, http.StatusCreated)
		}
	}
}
