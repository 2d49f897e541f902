package proxy

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/transport"
)

func TestAStreamedBodyKeepsItsSlotUnlessItIsALongUpload(t *testing.T) {
	const cloudTakes = 10 * time.Second
	for uploadTakes, wantWait := range map[time.Duration]time.Duration{0: cloudTakes, time.Hour: uploadSlotTime} {
		synctest.Test(t, func(t *testing.T) {
			c := pacedBefore(t, func(req *http.Request) *http.Response {
				if req.Body != nil {
					time.Sleep(uploadTakes)
					_, _ = io.Copy(io.Discard, req.Body)
					time.Sleep(cloudTakes)
				}
				return answerWith(http.StatusOK)
			})
			c.limits.configure(config.Limits{InFlight: 1})
			var upload sync.WaitGroup
			upload.Go(func() {
				c.status(requestOf(described("a", "POST image /images"), io.NopCloser(strings.NewReader("body"))))
			})
			synctest.Wait()
			c.want(t, described("b", "GET image /images"), http.StatusOK, wantWait)
			upload.Wait()
			c.want(t, described("b", "GET image /images"), http.StatusOK, 0)
		})
	}
}

func TestARequestThatNeverLeftUsesNoTurnAndIsRetriedOnlyIfThatMayHelp(t *testing.T) {
	for cause, wantTries := range map[error]int{io.EOF: 1 + maxRetries, &transport.ProxyRefusal{Proxy: "proxy.test:3128", Status: 407}: 1} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			c := chainBefore(t, func(req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodGet {
					return answerWith(http.StatusOK), nil
				}
				tries++
				return nil, transport.Unsent(cause)
			})
			c.limits.configure(config.Limits{Rate: config.Rate{Count: 1, Window: time.Hour}, Burst: 1})
			if c.send(described("a", "POST compute /servers")); tries != wantTries {
				t.Errorf("%v: %d tries, want %d", cause, tries, wantTries)
			}
			c.want(t, described("a", "GET compute /servers"), http.StatusOK, 0)
			c.want(t, described("a", "GET compute /servers"), http.StatusTooManyRequests, 0)
		})
	}
}

func TestARetryNotesAPlain503(t *testing.T) {
	for status, want := range map[int]bool{502: false, 503: true} {
		synctest.Test(t, func(t *testing.T) {
			d := described("a", "GET compute /servers")
			if got := pacedBefore(t, throttlingOnce(status, "")).send(d); got != http.StatusOK || d.Trace.Unavailable.Load() != want {
				t.Errorf("after %d it got %d, and Unavailable is %t", status, got, d.Trace.Unavailable.Load())
			}
		})
	}
}
