package demo

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/config"
)

func TestTheDemoIgnoresTheUsersSettingsAndLeavesNothing(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "OSPROXY_STATE_DIR", "TMPDIR"} {
		t.Setenv(name, home)
	}
	for _, name := range []string{"OS_CLOUD", "OS_AUTH_URL", "OS_CACERT", "OS_REGION_NAME", "OSPROXY_CONFIG", "OSPROXY_STORE", "OSPROXY_RATE"} {
		t.Setenv(name, "nonsense")
	}
	var out strings.Builder
	if err := Run(t.Context(), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, line := range []string{
		`reached Keystone +20 +1\n`, `counted +5 +1\n`, `account +LOCKED +open\n`, `new password +REFUSED +works\n`,
		`> osproxy: `, `no retry +70 +70\n`, `reached the cloud +70 +[1-6]?\d\n`, `byte for byte +70 +70\n`,
		`with no restart +0 of 10 +10 of 10\n`,
	} {
		if !regexp.MustCompile(line).MatchString(out.String()) {
			t.Errorf("no %q in:\n%s", line, &out)
		}
	}
	if left, err := os.ReadDir(home); len(left) != 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestTheDemoFailsOnAProxyThatOnlyWatches(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out, config.Observe)
	if err == nil || !strings.Contains(err.Error(), "lock its owner out") || !regexp.MustCompile(`LOCKED +LOCKED`).MatchString(out.String()) {
		t.Errorf("%v\n%s", err, &out)
	}
}
