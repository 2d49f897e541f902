//go:build e2e

package replicas

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

// startBalancer sends each request to the next replica that takes a connection. It never sends
// one twice. It counts them in requests, and holds those whose number is above allowed.
func (f *fleet) startBalancer(t *testing.T, requests, allowed *atomic.Int64) harness.Target {
	dialer := tls.Dialer{Config: f.lab.HTTPClient(t).Transport.(*http.Transport).TLSClientConfig}
	dial := func(ctx context.Context, network, _ string) (conn net.Conn, err error) {
		turn := int(requests.Add(1))
		for int64(turn) > allowed.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		for skipped := range f.replicas {
			if conn, err = dialer.DialContext(ctx, network, f.replicas[(turn+skipped)%len(f.replicas)].Listen); err == nil {
				break
			}
		}
		return conn, err
	}
	return harness.Target{CAFile: f.lab.CAFile, AuthURL: f.lab.StartFront(t, &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "https", r.In.Host },
		Transport: &http.Transport{DialTLSContext: dial, DisableKeepAlives: true},
	}) + "/v3"}
}

// objects keeps to Swift. A busy Neutron can take longer over one port than a replica may take to drain.
const objects = `
resource "openstack_objectstorage_container_v1" "box" {
  name = "box"
}
resource "openstack_objectstorage_object_v1" "note" {
  count          = 30
  container_name = openstack_objectstorage_container_v1.box.name
  name           = "note-${count.index}"
  content        = "hello"
}`

func TestTerraformDuringARollingRestart(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	f := startFleet(t, lab.Target, 3)
	var requests, allowed atomic.Int64
	stack := f.startBalancer(t, &requests, &allowed).As(lab.NewUser(t)).Tofu(t, harness.Provider3, objects)

	// The apply gets twelve requests for each restart, so all three fall within it on any machine.
	apply := stack.Start(t, "apply", "-auto-approve")
	for _, replica := range f.replicas {
		begun := allowed.Add(12) - 8
		harness.Eventually(t, "more requests", func() bool { return requests.Load() >= begun || !apply.Running() })
		if !apply.Running() {
			t.Fatalf("the apply ended after %d requests:\n%s", requests.Load(), apply.Wait(t).OK(t))
		}
		replica.Stop(t)
		replica.StateDir = t.TempDir() // as in a new pod
		f.start(t, replica)
	}
	allowed.Store(math.MaxInt64)
	apply.Wait(t).OK(t)
	stack.PlanClean(t)
}

func TestTokenAndTemporaryURLFromAnotherReplica(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	f := startFleet(t, lab.Target, 3)
	first := f.replicas[0]
	swift := first.As(lab.NewUser(t)).Service(t, openstack.NewObjectStorageV1)
	token, account, key := swift.Token(), strings.TrimSuffix(swift.Endpoint, "/"), harness.UniqueName("key")
	object := account + "/box/note"
	first.Do(t, http.MethodPut, account+"/box", "", "X-Auth-Token", token, "X-Container-Meta-Temp-URL-Key", key).Expect(t, http.StatusCreated)
	first.Do(t, http.MethodPut, object, "hello", "X-Auth-Token", token).Expect(t, http.StatusCreated)

	const expires = 4_000_000_000
	signature := hmac.New(sha256.New, []byte(key))
	_, path, _ := strings.Cut(object, "/v1/")
	_, _ = fmt.Fprintf(signature, "GET\n%d\n/v1/%s", expires, path)
	temporary := fmt.Sprintf("%s?temp_url_sig=%x&temp_url_expires=%d", object, signature.Sum(nil), expires)
	first.Kill()

	// Neither replica has seen a login, and the one with the temporary URL never sees a token.
	read := func(at *harness.Proxy, url string, header ...string) {
		t.Helper()
		url = strings.Replace(url, first.Listen, at.Listen, 1)
		if body := at.Do(t, http.MethodGet, url, "", header...).Expect(t, http.StatusOK).Body; body != "hello" {
			t.Fatalf("got %q", body)
		}
	}
	read(f.replicas[1], temporary)
	read(f.replicas[2], object, "X-Auth-Token", token)
}
