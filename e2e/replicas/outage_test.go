//go:build e2e

package replicas

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestStoreDownAndBack(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*testing.T, *fleet) }{
		"dead": {
			func(_ *testing.T, f *fleet) { f.store.Kill() },
			func(t *testing.T, f *fleet) { f.store.Start(t) },
		},
		"silent": {
			func(t *testing.T, f *fleet) { f.store.Signal(t, syscall.SIGSTOP) },
			func(t *testing.T, f *fleet) { f.store.Signal(t, syscall.SIGCONT) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab := harness.FindLab(t)
			const burst = 10
			f, user := startFleet(t, lab.Target, 2, "--rate=1/h", "--burst=10", "--max-wait=0"), lab.NewUser(t)
			knowing, other := f.replicas[0], f.replicas[1]
			token := knowing.As(user).RawLogin(t).Expect(t, http.StatusCreated).Token()

			outage.begin(t, f)
			f.awaitStore(t, 0)
			knowing.As(user).RawLogin(t).Expect(t, http.StatusCreated)
			knowing.As(user.WithPassword("typo")).RawLogin(t).Expect(t, http.StatusServiceUnavailable)
			other.As(user).RawLogin(t).Expect(t, http.StatusServiceUnavailable)
			f.wantFailures(t, user, 0)
			other.Admin(t, "/readyz").Expect(t, http.StatusOK)
			if got := atOnce(f.replicas[1:], 2*burst, listRegions(t, token)); got[http.StatusOK] != burst || got[http.StatusTooManyRequests] != burst {
				t.Errorf("the replica's own limit of %d gave %v", burst, got)
			}
			if f.fallbacks(t) < burst {
				t.Error("the fallbacks were not counted")
			}

			// A replica that starts during the outage joins by itself too.
			other.Kill()
			f.start(t, other)
			outage.end(t, f)
			f.awaitStore(t, 1)
			other.As(user).RawLogin(t).Expect(t, http.StatusCreated)
			harness.Eventually(t, "limits to be shared again", func() bool {
				before := f.fallbacks(t)
				listRegions(t, token)(knowing.Target)
				return f.fallbacks(t) == before
			})
			f.stormUntilRefused(t, user.WithPassword("typo"))
			f.wantFailures(t, user, 1)
		})
	}
}

func TestAPasswordChangedWhileTheStoreIsDownCostsNothing(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	f, old := startFleet(t, lab.Target, 6), lab.NewUser(t)
	for _, replica := range f.replicas {
		replica.As(old).RawLogin(t).Expect(t, http.StatusCreated)
	}
	f.store.Kill()
	f.awaitStore(t, 0)
	user := lab.ChangePassword(t, old)
	for _, replica := range f.replicas {
		replica.As(old).RawLogin(t).Expect(t, http.StatusServiceUnavailable)
	}
	f.wantFailures(t, user, 0)
	f.store.Start(t)
	f.awaitStore(t, 1)
	f.replicas[0].As(user).RawLogin(t).Expect(t, http.StatusCreated)
}
