//go:build e2e

package store

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// Managed servers take commands away, by name or by right.

func TestServerThatRefusesTime(t *testing.T) {
	t.Parallel()
	renamed, restricted := valkeytest.Start(t, "--rename-command", "TIME", ""), valkeytest.Start(t)
	addUser(t, restricted)
	restricted.Do(t, "ACL", "SETUSER", "osproxy", "-time")
	for _, url := range []string{renamed.URL(), "redis://osproxy:first-secret@" + restricted.Address} {
		testSharedContract(t, url)
		s := sharedAt(t, url, testCloud)
		for hours := range 3 {
			if got := reserve(t, s, anyWait, Charge{"user", time.Hour, 1}); got.hours != hours {
				t.Errorf("request %d waits %d hours", hours, got.hours)
			}
		}
		first := health(t, s).Now
		harness.Eventually(t, "the clock to move", func() bool { return health(t, s).Now.After(first) })
	}
}

func TestServerThatRefusesInfo(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t, "--rename-command", "INFO", "")
	s := sharedAt(t, server.URL(), testCloud)
	before := health(t, s)
	if !strings.Contains(before.Warning, "failover") {
		t.Errorf("the warning is %q", before.Warning)
	}
	if newcomer := sharedAt(t, server.URL(), testCloud); !health(t, newcomer).Founded.Equal(before.Founded) || !health(t, s).Founded.Equal(before.Founded) {
		t.Error("a new replica was taken for a loss")
	}

	server.Do(t, "SAVE")
	server.Kill()
	server.Start(t)
	after := awaitHealth(t, s).Founded
	if !after.After(before.Founded) {
		t.Error("a restart from a snapshot went unnoticed")
	}
	if !health(t, s).Founded.Equal(after) {
		t.Error("one restart was counted twice")
	}
}

func TestServerThatEvictsRecords(t *testing.T) {
	server := valkeytest.Start(t)
	s := sharedAt(t, server.URL(), testCloud)
	for settings, evicts := range map[[2]string]bool{{"allkeys-lru", "1gb"}: true, {"allkeys-lru", "0"}: false, {"volatile-lru", "1gb"}: false} {
		server.Do(t, "CONFIG", "SET", "maxmemory-policy", settings[0], "maxmemory", settings[1])
		if warning := health(t, s).Warning; evicts != (warning != "") {
			t.Errorf("%v: the warning is %q", settings, warning)
		}
	}
}

func TestSentinelsWithNoPassword(t *testing.T) {
	t.Parallel()
	primary, sentinel := valkeytest.Start(t), valkeytest.Start(t, "--sentinel")
	addUser(t, primary)
	sentinel.Do(t, "SENTINEL", "MONITOR", "main", "127.0.0.1", primary.Port, "1")
	sentinel.Do(t, "SENTINEL", "SET", "main", "auth-pass", "first-secret")
	primary.Do(t, "CONFIG", "SET", "requirepass", "first-secret")
	for _, user := range []string{"", "osproxy"} {
		for _, protocol := range []string{"2", "3"} {
			at := "@" + sentinel.Address + "?master_set=main&protocol=" + protocol
			health(t, sharedAt(t, "redis://"+user+":first-secret"+at, testCloud))
			_, err := sharedAt(t, "redis://"+user+":wrong"+at, testCloud).Health(t.Context())
			wantError(t, err, "WRONGPASS")
		}
	}
}

// A managed failover moves a name to the new primary, and may leave the old one's connections open.
func TestDemotedPrimaryIsLeft(t *testing.T) {
	t.Parallel()
	old, promoted := valkeytest.Start(t), valkeytest.Start(t)
	var target atomic.Pointer[string]
	target.Store(&old.Address)
	s := sharedAt(t, "redis://"+relay(t, &target, new(atomic.Bool)), testCloud)
	founded := health(t, s).Founded

	old.Do(t, "REPLICAOF", "127.0.0.1", promoted.Port)
	target.Store(&promoted.Address)
	if !awaitHealth(t, s).Founded.After(founded) {
		t.Error("the failover went unnoticed")
	}
}
