//go:build e2e

// Package harness runs the real osproxy binary and real clients against the lab.
//
//	lab := harness.FindLab(t)
//	proxy := lab.StartProxy(t, "--rate=5/s")
//	alice := proxy.As(lab.NewUser(t))
//	alice.OpenStack(t, "network", "list").OK(t)
//
// Tests share one lab, so each makes its own users. Whatever a test starts ends with it.
package harness

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

// Lab is the running OpenStack. As a Target, it is the cloud with no proxy.
type Lab struct {
	Target
	Admin   User
	Release Release
	// CertFile and KeyFile serve 127.0.0.1, localhost and the host names under the lab's CA.
	CertFile, KeyFile string
	// AnsibleCollections is the folder that holds openstack.cloud.
	AnsibleCollections string

	dir      string
	port     int
	tfrc     map[Provider]string
	keystone func() (*gophercloud.ServiceClient, error)
}

// Release says which Keystone and Neutron the lab runs.
type Release string

// The values of LAB_RELEASE.
const (
	Zed   Release = "zed"
	Forky Release = "forky" // Debian's suite, with OpenStack 2026.1 or later
)

// Offset is a port of the lab, counted from its first.
type Offset int

// The lab's ports. All but Memcached serve HTTPS.
const (
	Keystone         Offset = 0 // also Glance, Placement and Cinder
	Neutron          Offset = 1
	Nova             Offset = 2
	Swift            Offset = 3
	NeutronRegionTwo Offset = 4
	Memcached        Offset = 21
)

// Host names that lead to 127.0.0.1. Unlike that address, Go sends them to HTTPS_PROXY.
const (
	CloudHost = "cloud.oslab.test"
	OtherHost = "other.oslab.test"
	SiteHost  = "site.oslab.test"
)

// Named is the lab under one of the host names. Its catalog's public endpoints have that name too.
func (l *Lab) Named(host string) Target {
	return Target{AuthURL: WithHost(l.AuthURL, host), CAFile: l.CAFile}
}

// WithHost puts a host name in the place of a URL's 127.0.0.1.
func WithHost(url, host string) string { return strings.Replace(url, "127.0.0.1", host, 1) }

// FindLab returns the lab, and puts its programs on PATH. It fails if none is up.
func FindLab(t testing.TB) *Lab {
	t.Helper()
	lab, err := findLab()
	Check(t, err)
	return lab
}

var findLab = sync.OnceValues(func() (*Lab, error) {
	out, err := exec.Command("bash", "-c", `exports=$("$0" env) && eval "$exports" && env -0`, labScript()).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("no lab (see docs/testing.md): %w: %s", err, out)
	}
	env := map[string]string{}
	for pair := range strings.SplitSeq(string(out), "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	authURL, err := url.Parse(env["OS_AUTH_URL"])
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(authURL.Port())
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(env["OS_CACERT"])
	lab := &Lab{
		Target:             Target{AuthURL: authURL.String(), CAFile: env["OS_CACERT"]},
		Admin:              User{Name: env["OS_USERNAME"], Password: env["OS_PASSWORD"], Project: env["OS_PROJECT_NAME"]},
		Release:            Release(env["LAB_RELEASE"]),
		CertFile:           filepath.Join(dir, "server.pem"),
		KeyFile:            filepath.Join(dir, "server.key"),
		AnsibleCollections: env["ANSIBLE_COLLECTIONS_PATH"],
		dir:                dir,
		port:               port,
		tfrc:               map[Provider]string{Provider3: env["TF_CLI_CONFIG_FILE"], Provider1: env["LAB_OLD_TFRC"]},
	}
	lab.keystone = sync.OnceValues(lab.adminKeystone)
	return lab, os.Setenv("PATH", env["PATH"])
})

// Root is the top of the source tree.
func Root() string { return root() }

var root = sync.OnceValue(func() string {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(err) // go is what started the test
	}
	return filepath.Dir(strings.TrimSpace(string(goMod)))
})

func labScript() string { return filepath.Join(Root(), "e2e", "lab", "lab") }

// Address is 127.0.0.1:PORT.
func (l *Lab) Address(of Offset) string { return "127.0.0.1:" + strconv.Itoa(l.port+int(of)) }

// Failures is Keystone's own count of the user's failed logins.
func (l *Lab) Failures(t testing.TB, user User) int {
	t.Helper()
	count, err := strconv.Atoi(strings.TrimSpace(Run(t, os.Environ(), labScript(), "failures", user.Name).OK(t)))
	Check(t, err)
	return count
}

// FlushTokens makes every service check its tokens anew, where it would go on
// trusting a revoked one for five minutes.
func (l *Lab) FlushTokens(t testing.TB) {
	t.Helper()
	conn, err := net.Dial("tcp", l.Address(Memcached))
	Check(t, err)
	defer conn.Close()
	Check(t, conn.SetDeadline(time.Now().Add(hangTimeout)))
	_, err = fmt.Fprint(conn, "flush_all\r\n")
	Check(t, err)
	var answer string
	if _, err := fmt.Fscanln(conn, &answer); answer != "OK" {
		t.Fatalf("memcached answered %q: %v", answer, err)
	}
}

// AccessLog returns the lines of the lab's access log that contain text. All
// tests write to that log, so look for a unique name, id or User-Agent. A line is:
//
//	TIME PORT "METHOD PATH HTTP/1.1" STATUS BYTES SECONDS "USER-AGENT"
func (l *Lab) AccessLog(t testing.TB, text string) []string {
	t.Helper()
	var lines []string
	for line := range strings.Lines(ReadFile(t, filepath.Join(l.dir, "log", "access.log"))) {
		if strings.Contains(line, text) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// UniqueName is prefix and a random ending, in lower case.
func UniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }
