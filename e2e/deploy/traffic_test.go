//go:build e2e

package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// startOnFakeCloud is for tests that need a cloud that misbehaves on demand.
func startOnFakeCloud(t *testing.T, config string) (*fakecloud.Server, *harness.Proxy) {
	t.Helper()
	cloud, err := fakecloud.Start(fakecloud.Options{})
	harness.Check(t, err)
	t.Cleanup(cloud.Close)
	return cloud, startProxyOn(t, cloud, config)
}

func startProxyOn(t *testing.T, cloud *fakecloud.Server, config string) *harness.Proxy {
	t.Helper()
	proxy := harness.FindLab(t).NewProxy(t, harness.YAML(t, config))
	proxy.Upstream = harness.Target{AuthURL: cloud.AuthURL(), CAFile: harness.WriteFile(t, "ca.pem", string(cloud.CAPEM))}
	proxy.Start(t)
	return proxy
}

func addUser(cloud *fakecloud.Server, name string) harness.User {
	id := cloud.AddUser(fakecloud.User{Name: name, Password: "right"})
	return harness.User{ID: id, Name: name, Password: "right", Project: fakecloud.Project}
}

type caller struct {
	harness.Client
	provider *gophercloud.ProviderClient
}

func logIn(t *testing.T, proxy *harness.Proxy, user harness.User) caller {
	t.Helper()
	return caller{proxy.As(user), proxy.As(user).Login(t)}
}

// get may be called by any goroutine.
func (c caller) get(t *testing.T, service, path string, header ...string) harness.Response {
	url, err := c.provider.EndpointLocator(gophercloud.EndpointOpts{Type: service, Availability: gophercloud.AvailabilityPublic})
	if err != nil {
		return harness.Response{Body: err.Error()}
	}
	return c.Do(t, http.MethodGet, url+path, "", append([]string{"X-Auth-Token", c.provider.Token()}, header...)...)
}

// badDay is a cloud and clients with every trouble that the dashboards show.
type badDay struct {
	enforcing, observing        *harness.Proxy
	flooder, watched, bystander caller
	poller                      caller
	stale, outdated             harness.Client
	valkey                      *valkeytest.Server
}

func startBadDay(t *testing.T) *badDay {
	t.Helper()
	const limits = "limits: {max_wait: 1500ms, rules: [{name: networks, match: {service: [network]}, rate: 2/s}]}\n"
	cloudConf := filepath.Join(t.TempDir(), "cloud.conf")
	cloud, enforcing := startOnFakeCloud(t, limits+"login: {follow: "+cloudConf+"}\n")
	valkey := valkeytest.Start(t)
	certFile, keyFile := expiringCertificate(t)
	observing := startProxyOn(t, cloud, limits+fmt.Sprintf(
		"mode: observe\nstore: %s\ntls: {cert_file: %s, key_file: %s}\n", valkey.URL(), certFile, keyFile))
	observing.CAFile = certFile

	var calls atomic.Int64
	cloud.Mount("compute", "/compute/v2.1", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1)%2 == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	cloud.Mount("image", "/image/v2", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))

	flooder, stale, guesser := addUser(cloud, "flooder"), addUser(cloud, "ci"), addUser(cloud, "guesser")
	enforcing.As(stale).Login(t)
	enforcing.As(guesser).Login(t)
	for _, guess := range []string{"a", "b", "c", "d", "e"} {
		enforcing.As(guesser.WithPassword(guess)).RawLogin(t)
	}
	innocent := addUser(cloud, "innocent")
	enforcing.As(innocent).Login(t)
	for range 2 {
		enforcing.As(innocent.WithPassword("slip")).RawLogin(t)
	}
	controller := addUser(cloud, "controller")
	const conf = "[Global]\nauth-url = %s\nusername = controller\ndomain-name = Default\npassword = %s\n"
	put(t, cloudConf, fmt.Sprintf(conf, enforcing.AuthURL, controller.Password))
	enforcing.As(controller).Login(t)
	cloud.SetPassword(controller.ID, "rotated")
	put(t, cloudConf, fmt.Sprintf(conf, enforcing.AuthURL, "rotated"))
	return &badDay{
		outdated:  enforcing.As(controller),
		enforcing: enforcing, observing: observing, valkey: valkey, stale: enforcing.As(stale.WithPassword("old")),
		flooder: logIn(t, enforcing, flooder), watched: logIn(t, observing, flooder), bystander: logIn(t, enforcing, addUser(cloud, "alice")),
		poller: logIn(t, enforcing, addUser(cloud, "poller")),
	}
}

// expiringCertificate has 2 of its 90 days left.
func expiringCertificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "expiring"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().AddDate(0, 0, -88), NotAfter: time.Now().AddDate(0, 0, 2),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Check(t, err)
	write := func(name, kind string, der []byte) string {
		return harness.WriteFile(t, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("cert.pem", "CERTIFICATE", certDER), write("key.pem", "PRIVATE KEY", keyDER)
}

// worsen ends a store, and breaks a config file.
func (d *badDay) worsen(t *testing.T) {
	t.Helper()
	d.valkey.Kill()
	put(t, strings.TrimPrefix(d.observing.Flags[0], "--config="), "no_such_key: 1\n")
}

// round sends some twenty requests at once, and takes under two seconds.
func (d *badDay) round(t *testing.T) {
	var all sync.WaitGroup
	for range 3 { // the same read, so that those that wait merge
		all.Go(func() { d.poller.get(t, "network", "v2.0/networks") })
	}
	for i := range 8 {
		all.Go(func() { d.flooder.get(t, "network", fmt.Sprint("v2.0/networks?limit=", i+1)) })
		all.Go(func() { d.watched.get(t, "network", "v2.0/networks") })
	}
	all.Go(func() { d.bystander.get(t, "compute", "servers") })
	all.Go(func() { d.bystander.get(t, "image", "images") })
	all.Go(func() { d.bystander.get(t, "network", "v2.0/ports", "X-Auth-Token", harness.UniqueName("expired")) })
	all.Go(func() { d.stale.RawLogin(t) })
	all.Go(func() { d.outdated.RawLogin(t) })
	all.Wait()
}
