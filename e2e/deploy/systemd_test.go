//go:build e2e

package deploy_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func installedUnit(t *testing.T) string {
	t.Helper()
	return strings.ReplaceAll(harness.ReadFile(t, source("deploy/systemd/osproxy.service")), "/usr/local/bin/osproxy", harness.Binary(t))
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	unit := harness.WriteFile(t, "osproxy.service", installedUnit(t))
	harness.Check(t, os.Chmod(unit, 0o644))
	// verify exits with 0 after a misspelt key, so it must also be silent.
	if verified := tool(t, "systemd-analyze", "verify", unit); verified.OK(t)+verified.Stderr != "" {
		t.Errorf("systemd-analyze verify: %s%s", verified.Stdout, verified.Stderr)
	}
	tool(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit).OK(t)
}

func TestUnitsCommandServesAndReloads(t *testing.T) {
	t.Parallel()
	lab, root, listen := harness.FindLab(t), t.TempDir(), harness.FreeAddress(t)
	unit := strings.NewReplacer(" /etc/", " "+root+"/etc/", " /var/", " "+root+"/var/", "=/run/", "="+root+"/run/").Replace(installedUnit(t))
	setting := func(key string) string { return regexp.MustCompile(`\n` + key + `=(.*)`).FindStringSubmatch(unit)[1] }
	put(t, root+"/etc/osproxy/config.yaml",
		"listen: "+listen+"\nadmin_listen: off\nupstream: {auth_url: '"+lab.AuthURL+"', ca_file: "+lab.CAFile+"}\n")
	harness.Check(t, os.MkdirAll(root+"/run/"+setting("RuntimeDirectory"), 0o755))

	service := harness.Start(t, []string{setting("Environment")}, "sh", "-c", "umask "+setting("UMask")+" && exec "+setting("ExecStart"))
	service.AwaitListener(t, listen)
	client := harness.Target{AuthURL: "https://" + listen + "/v3", CAFile: root + "/run/osproxy/bundle.pem"}.As(lab.NewUser(t))
	listNetworks(t, client)
	if bundle, err := os.Stat(client.CAFile); err != nil || bundle.Mode()&0o004 == 0 {
		t.Errorf("other users cannot read the bundle: %v", err)
	}
	service.Signal(t, syscall.SIGHUP)
	listNetworks(t, client)
	service.Signal(t, syscall.SIGTERM)
	service.Wait(t).OK(t)
}

// restrictFamilies runs a command under the filter that systemd makes of RestrictAddressFamilies, with the same library.
const restrictFamilies = `
import errno, os, seccomp, socket, sys
allowed = [getattr(socket, name) for name in sys.argv[1].split()]
rules = seccomp.SyscallFilter(seccomp.ALLOW)
for family in set(range(64)) - set(allowed):
    rules.add_rule(seccomp.ERRNO(errno.EAFNOSUPPORT), "socket", seccomp.Arg(0, seccomp.EQ, family))
rules.load()
os.execv(sys.argv[2], sys.argv[2:])
`

func TestUnitLetsTheCAKnowTheMachinesAddresses(t *testing.T) {
	t.Parallel()
	// doctor names what the CA would be made for, and opens no port.
	doctor := []string{harness.Binary(t), "doctor", "--offline", "--auth-url=" + exampleCloud, "--listen=:5443"}
	under := func(families string, flags ...string) harness.Result {
		return tool(t, "/usr/bin/python3", slices.Concat([]string{"-c", restrictFamilies, families}, doctor, flags)...)
	}
	free := tool(t, doctor[0], doctor[1:]...).OK(t)
	mustContain(t, "doctor's report", free, "CA will be made for")
	families := regexp.MustCompile(`\nRestrictAddressFamilies=(.*)`).FindStringSubmatch(installedUnit(t))[1]
	if got := under(families).OK(t); got != free {
		t.Errorf("under the unit, doctor says\n%s\nand without it\n%s", got, free)
	}
	under("AF_INET AF_INET6").Fails(t, "cannot list this machine's names and addresses", "AF_NETLINK", "--tls-name")
	mustContain(t, "doctor's report", under("AF_INET AF_INET6", "--tls-name=proxy.example.test").OK(t), "proxy.example.test")
}
