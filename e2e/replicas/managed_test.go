//go:build e2e

package replicas

import (
	"net/http"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

func TestAStoreWithoutTimeOrInfo(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	managed := valkeytest.Start(t, "--rename-command", "TIME", "", "--rename-command", "INFO", "")
	user := lab.NewUser(t)
	for range 2 {
		replica := lab.StartProxy(t, "--store="+managed.URL())
		replica.As(user.WithPassword("stale")).RawLogin(t).Expect(t, http.StatusUnauthorized)
	}
	if failures := lab.Failures(t, user); failures != 1 {
		t.Errorf("Keystone saw the stale password %d times", failures)
	}
	report := lab.NewProxy(t, "--store="+managed.URL()).Command(t, "doctor").OK(t)
	if !strings.Contains(report, "warn  store") || !strings.Contains(report, "failover") {
		t.Errorf("doctor printed:\n%s", report)
	}
}
