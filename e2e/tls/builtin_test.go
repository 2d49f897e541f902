//go:build e2e

package tls_test

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestBuiltInCA(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy, user := lab.StartProxy(t, "--tls-name=proxy.example.test"), lab.NewUser(t)
	leaf := served(t, proxy)
	for _, name := range [][]string{{"-verify_hostname", "proxy.example.test"}, {"-verify_hostname", "localhost"}, {"-verify_ip", "127.0.0.1"}, {"-verify_ip", "::1"}} {
		openssl(t, "verify", "-x509_strict", "-check_ss_sig", "-purpose", "sslserver", "-CAfile", proxy.CAFile, "-untrusted", leaf, name[0], name[1], leaf).OK(t)
	}

	// Not even its key can vouch for another site.
	key := filepath.Join(proxy.StateDir, "tls", "ca-key.pem")
	for _, san := range []string{"DNS:bank.example.test", "IP:192.0.2.1"} {
		other := request(t, "other", "-CA", key, "-CAkey", key, "-addext", "subjectAltName="+san)
		openssl(t, "verify", "-CAfile", proxy.CAFile, "-untrusted", key, other.cert()).Fails(t, "permitted subtree violation")
	}

	bundle := filepath.Join(proxy.StateDir, "bundle.pem")
	_, port, _ := net.SplitHostPort(proxy.Listen)
	named := "proxy.example.test:" + port
	wantText(t, curlLogin(t, user, "https://"+named+"/v3", "--cacert", bundle, "--resolve", named+":127.0.0.1", "--tls-max", "1.2").OK(t), "https://"+named+"/")
	curlLogin(t, user, lab.AuthURL, "--cacert", bundle).OK(t)
	openssl(t, "s_client", "-connect", proxy.Listen, "-tls1_1", "-cipher", "DEFAULT:@SECLEVEL=0").Fails(t, "protocol version")

	proxy.Stop(t)
	proxy.Command(t, "serve", "--tls-name=new.example.test").Fails(t, "cannot sign new.example.test", "delete "+proxy.CAFile)
}

func TestRacingProcessesMakeOneCA(t *testing.T) {
	t.Parallel()
	lab, state := harness.FindLab(t), filepath.Join(t.TempDir(), "state")
	proxies := make([]*harness.Proxy, 6)
	for i := range proxies {
		proxies[i] = lab.NewProxy(t)
		proxies[i].Process = harness.Start(t, harness.BareEnv(t), harness.Binary(t), "serve",
			"--auth-url="+lab.AuthURL, "--state-dir="+state, "--listen="+proxies[i].Listen, "--admin-listen=off")
	}
	for _, proxy := range proxies {
		proxy.AwaitListener(t, proxy.Listen)
		chain := served(t, proxy)
		openssl(t, "verify", "-x509_strict", "-CAfile", filepath.Join(state, "ca.pem"), "-untrusted", chain, chain).OK(t)
	}
}

func TestPlainHTTPOnLoopback(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, "--tls-off")
	// The proxy's CA would not do for the lab, and the lab's is not offered: no link may lead there.
	plain := harness.Target{AuthURL: "http://" + proxy.Listen + "/v3", CAFile: newCA(t).cert()}
	wantText(t, plain.As(lab.NewUser(t)).OpenStack(t, "network", "list").OK(t), "public")

	// doctor opens no port, so this check cannot either.
	proxy.Command(t, "doctor", "--offline", "--listen=192.0.2.1:5443").Fails(t, "only allowed on loopback")
}
