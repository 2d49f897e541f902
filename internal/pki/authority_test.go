package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

func TestBuiltInServesItsNames(t *testing.T) {
	cfg := settings(t)
	cfg.Listen, cfg.PublicURL = "192.0.2.7:5443", "https://Proxy.Example.com:8443"
	cfg.TLS.Names = []string{"*.apps.example.org", "2001:db8::1", "bücher.example", "osproxy.svc."}
	s := open(t, cfg)
	for _, name := range []string{"localhost", "127.0.0.1", "::1", "192.0.2.7", "proxy.example.com", "a.apps.example.org", "2001:db8::1", "xn--bcher-kva.example", "osproxy.svc"} {
		for _, trusted := range []string{s.CAFile(), s.BundleFile()} {
			if _, err := handshake(s.TLSConfig(), trustingOnly(trusted, name)); err != nil {
				t.Errorf("%s with %s: %v", name, trusted, err)
			}
		}
	}
	if mode := must(os.Stat(s.folder.keyFile())).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key's mode is %v", mode)
	}
}

func TestTheKeyCannotVouchForOtherNames(t *testing.T) {
	cfg := settings(t)
	cfg.TLS.Names = []string{"proxy.example.com"}
	state := open(t, cfg).folder
	ca, root := must(state.readAuthority()), must(must(readFile(state.caFile())).certificates())[0]
	if root.PublicKey.(*ecdsa.PublicKey).Equal(ca.signer.Leaf.PublicKey) || bytes.Count(must(os.ReadFile(state.keyFile())), []byte("BEGIN PRIVATE")) != 1 {
		t.Error("the folder should contain one key, and not the root's")
	}
	// As Java does, this client takes only the name and the key of a root.
	root.PermittedDNSDomains, root.PermittedIPRanges = nil, nil
	roots := x509.NewCertPool()
	roots.AddCert(root)
	for name, allowed := range map[string]bool{
		"proxy.example.com": true, "127.0.0.2": true,
		"example.com": false, "notproxy.example.com": false, "192.0.2.1": false, "2001:db8::1": false,
	} {
		server := &tls.Config{Certificates: []tls.Certificate{*must(ca.Certificate(name))}}
		_, err := handshake(server, &tls.Config{RootCAs: roots, ServerName: name})
		if (err == nil) != allowed || ca.canSign(name) != allowed {
			t.Errorf("%s: the handshake gave %v and canSign said %v, want allowed = %v", name, err, ca.canSign(name), allowed)
		}
	}
}

func TestAReleasedCAGoesOnWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2028, time.January, 1, 0, 0, 0, 0, time.UTC))) // within the CA's ten years
		cfg, released := settings(t), folder("testdata/format1")
		cfg.TLS.Names = []string{"proxy.example.test"}
		check(t, os.CopyFS(cfg.StateDir, os.DirFS(string(released))))
		s := open(t, cfg)
		for _, name := range []string{"proxy.example.test", "localhost", "127.0.0.1", "::1"} {
			_, err := handshake(s.TLSConfig(), trustingOnly(released.caFile(), name))
			check(t, err)
		}
		if must(readFile(s.folder.keyFile())).text != must(readFile(released.keyFile())).text || !contains(s.BundleFile(), must(released.readAuthority()).signer.Leaf) {
			t.Error("the CA changed, or is not in the bundle")
		}
	})
}

func TestAMemoryAuthorityIssuesForAnyHost(t *testing.T) {
	ca := must(NewMemoryAuthority())
	trusted := write(t, filepath.Join(t.TempDir(), "ca.pem"), ca.PEM())
	for _, host := range []string{"Cloud.Example.COM.", "keystone", "under_score.example", "192.0.2.1", "2001:db8::1"} {
		leaf := must(ca.Certificate(host))
		if _, err := handshake(&tls.Config{Certificates: []tls.Certificate{*leaf}}, trustingOnly(trusted, host)); err != nil {
			t.Errorf("%s: %v", host, err)
		}
		if must(ca.Certificate(host)) != leaf {
			t.Errorf("%s: signed twice", host)
		}
	}
}

func TestFingerprintsAsToolsShowThem(t *testing.T) {
	want := "sha256:" + strings.Repeat("ab", 32)
	pairs := strings.Repeat("AB:", 31) + "AB"
	for _, text := range []string{want, want[7:] + "\r\n", "SHA256:" + pairs, "sha256 Fingerprint=" + pairs, strings.ReplaceAll(pairs, ":", " ")} {
		if got, err := ParseFingerprint(text); got != want {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "sha256:", want[:len(want)-2], want + "ab", "md5:" + pairs} {
		_, err := ParseFingerprint(text)
		wantError(t, err, "is not a fingerprint")
	}
}

func TestRacingStartsShareOneCA(t *testing.T) {
	cfg := settings(t)
	servers := make([]running, 12)
	var group sync.WaitGroup
	for i := range servers {
		group.Go(func() { servers[i] = must(tryOpen(cfg)) })
	}
	group.Wait()
	for _, s := range servers {
		_, err := handshake(s.TLSConfig(), trustingOnly(s.CAFile(), "localhost"))
		check(t, err)
		check(t, s.Close())
	}
}

func TestATrustedCAIsNeverReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*testing.T, *config.Config, folder)
		want   string
	}{
		"new name": {func(_ *testing.T, c *config.Config, _ folder) { c.PublicURL = "https://new.example.com" }, "cannot sign new.example.com"},
		"lost key": {func(t *testing.T, _ *config.Config, f folder) { check(t, os.Remove(f.keyFile())) }, "lost its key"},
		"cut key":  {func(t *testing.T, _ *config.Config, f folder) { check(t, os.Truncate(f.keyFile(), 200)) }, "damaged"},
		"newer format": {func(t *testing.T, _ *config.Config, f folder) {
			write(t, f.keyFile(), []byte("# osproxy CA, format 3\n"))
		}, "newer osproxy"},
		"cut chain": {func(t *testing.T, _ *config.Config, f folder) {
			write(t, f.keyFile(), bytes.Replace(must(os.ReadFile(f.keyFile())), must(os.ReadFile(f.caFile())), nil, 1))
		}, "damaged"},
		"foreign CA": {func(t *testing.T, _ *config.Config, f folder) {
			write(t, f.caFile(), must(os.ReadFile(newCompany(t, "other").file)))
		}, "is not the one in"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := settings(t)
			state := open(t, cfg).folder
			test.change(t, cfg, state)
			before := must(os.ReadFile(state.caFile()))
			_, err := tryOpen(cfg)
			wantError(t, err, test.want, "delete "+state.caFile()+" and "+state.keyFile())
			_, _, err = Check(cfg)
			wantError(t, err, test.want)
			if !bytes.Equal(before, must(os.ReadFile(state.caFile()))) {
				t.Fatal("ca.pem changed")
			}
			// The remedy works.
			check(t, os.Remove(state.caFile()))
			check(t, os.RemoveAll(state.keyFile()))
			open(t, cfg)
		})
	}
}

func TestACrashAfterTheKeyIsCompleted(t *testing.T) {
	cfg := settings(t)
	first := open(t, cfg)
	client := trustingOnly(first.CAFile(), "localhost")
	check(t, os.Remove(first.CAFile()))
	write(t, first.BundleFile(), nil)
	second := open(t, cfg)
	for _, client := range []*tls.Config{client, trustingOnly(second.CAFile(), "localhost"), trustingOnly(second.BundleFile(), "localhost")} {
		_, err := handshake(second.TLSConfig(), client)
		check(t, err)
	}
}

func TestAListenerOnEveryAddress(t *testing.T) {
	cfg := settings(t)
	narrow := *cfg
	cfg.Listen = ":5443"
	guessed := must(machineNames(cfg))
	if len(guessed) == 0 {
		t.Fatal("this machine has no name")
	}
	wide := open(t, cfg)
	for _, name := range guessed {
		_, err := handshake(wide.TLSConfig(), trustingOnly(wide.CAFile(), name))
		check(t, err)
	}

	// A CA from before the machine had these names still serves the others.
	narrow.StateDir = t.TempDir()
	ca := must(open(t, &narrow).folder.readAuthority())
	cfg.StateDir = narrow.StateDir
	s := open(t, cfg)
	_, err := handshake(s.TLSConfig(), trustingOnly(s.CAFile(), "localhost"))
	check(t, err)
	if warned := strings.Contains(s.logged.String(), "cannot sign"); warned != (s.folder.checkNames(ca, guessed) != nil) {
		t.Errorf("the log: %q", s.logged)
	}
}

func TestTheLeafRenews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, settings(t))
		s.stop() // a year of polls would be slow
		for range 12 {
			time.Sleep(31 * day)
			s.update()
			state := must(handshake(s.TLSConfig(), trustingOnly(s.CAFile(), "localhost")))
			expiry := state.PeerCertificates[0].NotAfter
			if time.Until(expiry) < 60*day || s.metric("osproxy_certificate_expiry_timestamp_seconds", "server") != float64(expiry.Unix()) {
				t.Fatalf("on %v the certificate ends on %v, or the gauge says otherwise", time.Now(), expiry)
			}
		}
	})
}

func TestVersionsAndResumption(t *testing.T) {
	s := open(t, settings(t))
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		client := trustingOnly(s.CAFile(), "localhost")
		client.MaxVersion, client.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
		if must(handshake(s.TLSConfig(), client)).DidResume || !must(handshake(s.TLSConfig(), client)).DidResume {
			t.Errorf("%s: only the second handshake should resume", tls.VersionName(version))
		}
	}
	old := trustingOnly(s.CAFile(), "localhost")
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	_, err := handshake(s.TLSConfig(), old)
	wantError(t, err, "protocol version")
}

func TestCloudsShareTheBundle(t *testing.T) {
	a, b := newCompany(t, "a"), newCompany(t, "b")
	cfgA := settings(t)
	cfgB := *cfgA
	cfgA.Upstream.CAFile = write(t, a.file, must(encodePair(a.Certificate))) // with its key
	cfgB.Upstream.CAFile, cfgB.TLS.BundleFile = b.file, filepath.Join(t.TempDir(), "copy.pem")
	first, second := open(t, cfgA), open(t, &cfgB)
	bundle := first.BundleFile()
	if !contains(bundle, a.Leaf) || !contains(bundle, b.Leaf) || bytes.Contains(must(os.ReadFile(bundle)), []byte("PRIVATE")) {
		t.Error("bundle.pem should contain both clouds' CAs, and no key")
	}
	if !bytes.Contains(must(os.ReadFile(bundle)), encodeCertificate(must(systemRoots().certificates())[0].Raw)) {
		t.Error("bundle.pem lacks the system's roots")
	}
	if copied := cfgB.TLS.BundleFile; contains(copied, a.Leaf) || !contains(copied, b.Leaf) || !bytes.Contains(must(os.ReadFile(copied)), must(first.folder.readAuthority()).PEM()) {
		t.Error("tls.bundle_file should contain our CA and its own cloud's alone")
	}

	check(t, first.Close())
	c := newCompany(t, "c")
	check(t, second.SetUpstream(config.Upstream{CAFile: c.file}))
	if contains(bundle, a.Leaf) || contains(bundle, b.Leaf) || !contains(bundle, c.Leaf) {
		t.Error("bundle.pem should forget the CAs that no running proxy uses")
	}
}

func BenchmarkOpen(b *testing.B) {
	cfg := settings(b)
	for b.Loop() {
		check(b, must(tryOpen(cfg)).Close())
	}
}
