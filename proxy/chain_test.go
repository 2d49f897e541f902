package proxy

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/limit"
)

func accept(*http.Request) *http.Response { return answerWith(http.StatusOK) }

func oneAnHour(c *config.Config) {
	c.Limits.Rate, c.Limits.Burst = config.Rate{Count: 1, Window: time.Hour}, 1
}

func TestALoginTakesOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := pacedBefore(t, accept, oneAnHour)
		c.want(t, describedLogin(t, "a"), http.StatusOK, 0)
		c.want(t, describedLogin(t, "b"), http.StatusTooManyRequests, 0)
	})
}

func TestObserveModeChargesLoginsAndRefusesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := pacedBefore(t, accept, oneAnHour, func(c *config.Config) { c.Mode = config.Observe })
		for _, wouldRefuse := range []bool{false, true} {
			d := describedLogin(t, "a")
			if c.want(t, d, http.StatusOK, 0); d.Trace.WouldRefuse.Load() != wouldRefuse {
				t.Errorf("WouldRefuse is not %t", wouldRefuse)
			}
			if d.Trace.Account.Load() == nil {
				t.Error("the guard did not see the login")
			}
		}
	})
}

func TestAFixRepeatsARequestThroughTheLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		c := pacedBefore(t, func(*http.Request) *http.Response {
			if calls++; calls > 1 {
				return answerWith(http.StatusNoContent)
			}
			resp := answerWith(http.StatusConflict, "Content-Type", "application/json")
			buffer.Of([]byte(`{"NeutronError": {"type": "SecurityGroupInUse"}}`)).SetIn(resp)
			return resp
		}, func(c *config.Config) { c.Fixes = []config.Fix{config.DeleteInUse} })
		d := described("a", "DELETE network /v2.0/security-groups/1")
		if status := c.send(d); status != http.StatusNoContent || d.Trace.WaitReason() != limit.ReasonRetry {
			t.Errorf("got %d after waiting for %q", status, d.Trace.WaitReason())
		}
	})
}
