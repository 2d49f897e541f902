//go:build e2e

package exec_test

import (
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestDoctorChecksTheCatalog(t *testing.T) {
	t.Parallel()
	user := harness.FindLab(t).NewUser(t)
	result := withCloud(t, user).osproxy(t, "doctor")
	wantText(t, result.Stdout, "ok    keystone", "ok    login", "ok    network public RegionOne", "ok    network public RegionTwo", "ok    compute internal RegionOne", "ok    object-store public")
	// Other tests add regions with faults of their own.
	for line := range strings.Lines(result.Stdout) {
		if strings.HasPrefix(line, "FAIL") && !strings.Contains(line, " region-") || strings.Contains(line, user.Password) {
			t.Errorf("doctor printed: %s", line)
		}
	}
}

func TestDoctorCannotLockTheAccount(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	stale := user.WithPassword(harness.UniqueName("stale"))
	s := withVariables(t, stale)
	for range 7 {
		result := s.osproxy(t, "doctor")
		result.Fails(t, "FAIL login: 401", "fix: check the password")
		if strings.Contains(result.Stdout+result.Stderr, stale.Password) {
			t.Fatal("doctor printed the password")
		}
	}
	if failures := lab.Failures(t, user); failures != 1 {
		t.Errorf("Keystone counted %d failures in 7 runs, want 1", failures)
	}
}

func TestDoctorNamesTheFix(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	s := newShell(t, harness.BareEnv(t)).with("OS_AUTH_URL=" + lab.AuthURL)
	flat := s.write(t, "flat.pem", strings.ReplaceAll(harness.ReadFile(t, lab.CAFile), "\n", " "))
	s.osproxy(t, "doctor").Fails(t, "FAIL keystone", "unknown CA", "--upstream-ca")
	s.osproxy(t, "doctor", "--offline").OK(t)
	s.osproxy(t, "doctor", "--offline", "--upstream-ca", flat).Fails(t, "flattened to one line")

	s = s.with("OS_CACERT=" + lab.CAFile)
	wantText(t, s.osproxy(t, "doctor").OK(t), "skip  login: no credentials")
	s.osproxy(t, "doctor", "--auth-url", lab.Address(harness.Neutron)).Fails(t, "not as Keystone v3 does")
	s.osproxy(t, "doctor", "--auth-url", harness.FreeAddress(t)).Fails(t, "connection refused", "check the host and port")
	s.osproxy(t, "doctor", "--tls-cert", lab.CertFile, "--tls-key", lab.KeyFile, "--public-url", "proxy.example.test").Fails(t, "FAIL listener", "(SAN)")
}
