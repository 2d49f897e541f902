//go:build e2e && soak

package soak_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// cloud is the built-in Keystone on one port, and a Nova, a Neutron and a Swift on another.
// It fails the test itself on what no client could see. Its state outlives a restart.
type cloud struct {
	*fakecloud.Cloud
	t                  *testing.T
	ca                 *authority
	keystone, services *server
	users              map[string]harness.User
	servers            tally // by name: "created" and "throttled"
	neutron            neutron
}

func startCloud(t *testing.T) *cloud {
	t.Helper()
	c := &cloud{t: t, ca: newAuthority(t), users: map[string]harness.User{}}
	c.keystone = &server{address: harness.FreeAddress(t), certificate: c.ca.issue(t), handler: http.HandlerFunc(c.serveKeystone)}
	c.Cloud = fakecloud.New(c.keystone.url(), fakecloud.Options{PasswordDelay: 50 * time.Millisecond})
	for _, name := range []string{"alice", "bob", "greedy", "throttled", "planner", "runner", "rotating", "forgotten"} {
		c.users[name] = rig.AddUser(c.Cloud, name)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /compute/servers", c.list)
	routes.HandleFunc("POST /compute/servers", c.create)
	routes.HandleFunc("GET /swift/v1/objects/{size}", c.download)
	routes.HandleFunc("PUT /swift/v1/objects/{size}", c.upload)
	c.services = &server{address: harness.FreeAddress(t), certificate: c.ca.issue(t), handler: c.RequireToken(routes)}
	c.Register(fakecloud.Service{Type: "compute", URL: c.services.url() + "/compute"})
	c.Register(fakecloud.Service{Type: "object-store", URL: c.services.url() + "/swift/v1"})
	c.serveNeutron(routes)
	for _, s := range []*server{c.keystone, c.services} {
		s.start(t)
		t.Cleanup(func() { s.stop(0) })
	}
	return c
}

func (c *cloud) serveKeystone(w http.ResponseWriter, r *http.Request) {
	c.ServeHTTP(w, r)
	for _, user := range c.users {
		if c.Locked(user.ID) {
			c.t.Errorf("%s is locked", user.Name)
		}
	}
}

// serverList has links that start with base. The metadata, being data, keeps the cloud's own URL.
func (c *cloud) serverList(base, marker string, count int) string {
	var list strings.Builder
	list.WriteString(`{"servers": [`)
	for i := range count {
		fmt.Fprintf(&list, `{"id": "%s-%d", "size": 1e400, "metadata": {"href": "%s"}, "links": [{"rel": "self", "href": "%s/compute/servers/%[2]d"}]}, `,
			marker, i, c.services.url(), base)
	}
	fmt.Fprintf(&list, `null], "servers_links": [{"rel": "next", "href": "%s/compute/servers?marker=%s"}]}`, base, marker)
	return list.String()
}

func (c *cloud) list(w http.ResponseWriter, r *http.Request) {
	count, _ := strconv.Atoi(r.FormValue("limit"))
	list := c.serverList(c.services.url(), r.FormValue("marker"), count)
	w.Header().Set("Content-Type", "application/json")
	var to io.Writer = w
	if r.Header.Get("Accept-Encoding") == "gzip" {
		w.Header().Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		defer packer.Close()
		to = packer
	} else if count%2 == 0 {
		w.Header().Set("Content-Length", strconv.Itoa(len(list)))
	}
	_, _ = io.Copy(to, halting(strings.NewReader(list), int64(len(list))))
}

func (c *cloud) create(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	name := string(body)
	if r.URL.Query().Has("throttle") && c.servers.count(name, "throttled") == 0 {
		c.servers.add(name, "throttled")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	if c.servers.add(name, "created"); c.servers.count(name, "created") > 1 {
		c.t.Errorf("%s was created twice", name)
	}
	time.Sleep(rand.N(200 * time.Millisecond)) // so that restarts lose answers to work that was done
	w.Header().Set("Location", c.services.url()+"/compute/servers/"+name)
	w.WriteHeader(http.StatusCreated)
}

func sizeOf(r *http.Request) int64 {
	size, _ := strconv.ParseInt(r.PathValue("size"), 10, 64)
	return size
}

func (c *cloud) download(w http.ResponseWriter, r *http.Request) {
	size := sizeOf(r)
	if size%2 == 0 {
		w.Header().Set("Content-Length", r.PathValue("size"))
	}
	_, _ = io.Copy(w, halting(rig.Object(size), size))
}

func (c *cloud) upload(w http.ResponseWriter, r *http.Request) {
	got, err := rig.Checksum(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if want, _ := rig.Checksum(rig.Object(sizeOf(r))); got != want {
		c.t.Errorf("an upload arrived as if whole with %s, want %s", got, want)
	}
	w.Header().Set("Etag", got)
	w.WriteHeader(http.StatusCreated)
}

// halting stops for a moment half way, so that disturbances find bodies under way.
func halting(body io.Reader, size int64) io.Reader {
	return io.MultiReader(io.LimitReader(body, size/2), halt{}, body)
}

type halt struct{}

func (halt) Read([]byte) (int, error) {
	time.Sleep(rand.N(200 * time.Millisecond))
	return 0, io.EOF
}
