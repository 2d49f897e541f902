//go:build e2e

package replicas

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// storm sends a login twice to every replica at once. None may be accepted or go unanswered.
func (f *fleet) storm(t *testing.T, user harness.User) map[int]int {
	t.Helper()
	statuses := atOnce(f.replicas, 2*len(f.replicas), func(at harness.Target) harness.Response { return at.As(user).RawLogin(t) })
	for status := range statuses {
		if !slices.Contains([]int{http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusServiceUnavailable}, status) {
			t.Fatalf("a stale password got %v", statuses)
		}
	}
	return statuses
}

func (f *fleet) stormUntilRefused(t *testing.T, user harness.User) {
	t.Helper()
	harness.Eventually(t, "every replica to answer 401", func() bool {
		return f.storm(t, user)[http.StatusUnauthorized] == 2*len(f.replicas)
	})
}

func (f *fleet) wantFailures(t *testing.T, user harness.User, want int) {
	t.Helper()
	if got := f.lab.Failures(t, user); got != want {
		t.Fatalf("Keystone counts %d failures, want %d", got, want)
	}
}

func TestStalePasswordAtTenReplicas(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	f, user := startFleet(t, lab.Target, 10), lab.NewUser(t)
	stale := user.WithPassword("stale-secret")
	f.stormUntilRefused(t, stale)
	f.wantFailures(t, user, 1)

	// More losses than the threshold: a fresh share after each would lock the account.
	for loss := range 5 {
		if loss%2 == 0 {
			f.store.Kill()
			f.storm(t, stale)
			f.store.Start(t)
		} else {
			f.store.Do(t, "FLUSHALL")
		}
		// The first to be asked has forgotten everything too.
		newcomer := f.replicas[loss]
		newcomer.Kill()
		f.start(t, newcomer)
		newcomer.As(stale).RawLogin(t)
		f.stormUntilRefused(t, stale)
		f.wantFailures(t, user, 1)
	}

	operator := lab.NewProxy(t, "--store="+f.store.URL())
	if status := operator.Command(t, "status", user.Name).OK(t); !strings.Contains(status, user.Name) {
		t.Fatalf("status does not list the account:\n%s", status)
	}
	operator.Command(t, "release", user.Name).OK(t)
	f.stormUntilRefused(t, stale)
	f.wantFailures(t, user, 2)

	token := f.replicas[9].As(user).RawLogin(t).Expect(t, http.StatusCreated).Token()
	f.wantFailures(t, user, 0)
	f.wantNoSecrets(t, user.Name, stale.Password, user.Password, token)
}

func (f *fleet) wantNoSecrets(t *testing.T, present string, secrets ...string) {
	t.Helper()
	all := strings.Join(f.store.Strings(t, "KEYS", "*"), "\n")
	for _, key := range f.store.Strings(t, "KEYS", "*{records}:*:*") {
		all += strings.Join(f.store.Strings(t, "HVALS", key), "\n")
	}
	if !strings.Contains(all, present) {
		t.Fatalf("the store does not hold %s:\n%s", present, all)
	}
	for _, secret := range secrets {
		if strings.Contains(all, secret) {
			t.Errorf("the store holds %s:\n%s", secret, all)
		}
	}
}

func TestReplicasKilledWithAnAttemptInFlight(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	// This Keystone counts the failure, but its answer to the marked login never arrives.
	var counted atomic.Int32
	keystone := lab.Forward(t, harness.Keystone)
	keystone.ModifyResponse = func(response *http.Response) error {
		if response.Request.UserAgent() == "doomed" && counted.CompareAndSwap(0, 1) {
			<-response.Request.Context().Done()
		}
		return nil
	}
	front := harness.Target{AuthURL: lab.StartFront(t, keystone) + "/identity/v3", CAFile: lab.CAFile}
	f, user := startFleet(t, front, 10), lab.NewUser(t)
	stale := user.WithPassword("stale-secret")

	killed := make(chan struct{})
	go func() {
		defer close(killed)
		atOnce(f.replicas, 20, func(at harness.Target) harness.Response { return at.As(stale).RawLogin(t, "User-Agent", "doomed") })
	}()
	harness.Eventually(t, "the first attempt", func() bool { return counted.Load() == 1 })
	for _, replica := range f.replicas {
		replica.Kill()
	}
	<-killed
	f.wantFailures(t, user, 1)

	for _, replica := range f.replicas {
		f.start(t, replica)
	}
	// Nobody heard the answer, so the password is tried once more. The lost attempt stays spent.
	f.stormUntilRefused(t, stale)
	f.wantFailures(t, user, 2)
	if status := f.replicas[0].Command(t, "status", "--json").OK(t); !strings.Contains(strings.Join(strings.Fields(status), ""), `"attempts_spent":2`) {
		t.Fatalf("want 2 attempts spent:\n%s", status)
	}
	f.replicas[0].As(user).RawLogin(t).Expect(t, http.StatusCreated)
}
