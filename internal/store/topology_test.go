//go:build e2e

package store

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// loopbackCertificate writes out httptest's, which is its own CA.
func loopbackCertificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	write := func(kind string, der []byte) string {
		return fileWith(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", key)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := loopbackCertificate(t)
	server := valkeytest.New(t)
	server.Flags = []string{"--port", "0", "--tls-port", server.Port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"}
	server.Start(t)
	url := "rediss://" + server.Address
	awaitHealth(t, sharedWith(t, config.Config{Store: url, StoreCAFile: cert}))
	wary := sharedWith(t, config.Config{Store: url})
	harness.Eventually(t, "the certificate to be refused", func() bool {
		_, err := wary.Health(t.Context())
		if err == nil {
			t.Fatal("a certificate from an unknown CA was accepted")
		}
		return strings.Contains(err.Error(), "unknown authority")
	})
}

// addUser adds "osproxy" with the rights that docs/replicas.md gives it.
func addUser(t *testing.T, servers ...*valkeytest.Server) {
	const rights = "~osproxy:* +@connection +@scripting +cluster|slots +cluster|shards +role +info +time +pttl +get +mget +set +hget +hgetall +hlen +hset +hdel"
	for _, server := range servers {
		server.Do(t, strings.Fields("ACL SETUSER osproxy on >first-secret "+rights)...)
	}
}

func TestUserWithARotatedPassword(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t)
	addUser(t, server)
	url := "redis://osproxy@" + server.Address + "/3"
	file := fileWith(t, "first-secret\r\n")
	open := func(cloud string) Store {
		return sharedWith(t, config.Config{Store: url, StorePasswordFile: file, Upstream: config.Upstream{AuthURL: cloud}})
	}
	testContract(t, open)
	s := open(testCloud)
	reserve(t, s, 0, Charge{"user", time.Hour, 1})

	server.Do(t, "ACL", "SETUSER", "osproxy", "resetpass", ">second-secret")
	server.Do(t, "CLIENT", "KILL", "USER", "osproxy")
	harness.Eventually(t, "the old password to be refused", func() bool {
		_, err := s.Health(t.Context())
		if err == nil || strings.Contains(err.Error(), "-secret") {
			t.Fatalf("got %v", err)
		}
		return strings.Contains(err.Error(), "WRONGPASS")
	})
	must(t, os.WriteFile(file, []byte("second-secret"), 0o600))
	awaitHealth(t, s)
}

func TestPasswordQuotedByTheServerIsHidden(t *testing.T) {
	server := valkeytest.Start(t, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	_, err := sharedAt(t, "redis://:hunter2@"+server.Address, testCloud).Health(t.Context())
	if wantError(t, err, "unknown command"); strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("the password is in %q", err)
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	primary := valkeytest.Start(t, "--repl-diskless-sync-delay", "0")
	standby := valkeytest.Start(t, "--replicaof", "127.0.0.1", primary.Port)
	harness.Eventually(t, "replication", func() bool { return strings.Contains(primary.Text(t, "INFO", "replication"), "state=online") })
	sentinel := valkeytest.Start(t, "--sentinel")
	sentinel.Do(t, "SENTINEL", "MONITOR", "main", "127.0.0.1", primary.Port, "1")
	sentinel.Do(t, "SENTINEL", "SET", "main", "down-after-milliseconds", "1500", "failover-timeout", "3000")

	absent := harness.FreeAddress(t)
	addUser(t, primary, standby)
	sentinel.Do(t, "ACL", "SETUSER", "osproxy", "on", ">first-secret", "+@all", "allchannels")
	url := "redis://osproxy:first-secret@" + absent + "?master_set=main&addr=" + sentinel.Address
	testSharedContract(t, url)
	s := sharedAt(t, url, testCloud)
	founded := health(t, s).Founded
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	harness.Eventually(t, "the standby to be known and up to date", func() bool {
		return strings.Contains(sentinel.Text(t, "INFO", "sentinel"), "slaves=1") && len(standby.Strings(t, "KEYS", s.prefix+"*")) == 2
	})

	primary.Kill()
	if !awaitHealth(t, s).Founded.After(founded) {
		t.Error("the failover went unnoticed")
	}
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	wantRecord(t, s, "accounts", "bob", "2")
}

func startCluster(t *testing.T) (nodes []*valkeytest.Server) {
	const size, slots = 3, 16384
	for i := range size {
		_, bus, _ := net.SplitHostPort(harness.FreeAddress(t))
		node := valkeytest.Start(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		node.Do(t, "CLUSTER", "ADDSLOTSRANGE", fmt.Sprint(i*slots/size), fmt.Sprint((i+1)*slots/size-1))
		for _, earlier := range nodes {
			earlier.Do(t, "CLUSTER", "MEET", "127.0.0.1", node.Port, bus)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		harness.Eventually(t, "the cluster", func() bool { return strings.Contains(node.Text(t, "CLUSTER", "INFO"), "cluster_state:ok") })
	}
	return nodes
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	addUser(t, nodes...)
	url := "redis://osproxy:first-secret@" + nodes[0].Address + "?addr=" + nodes[1].Address
	testSharedContract(t, url)
	s := sharedAt(t, url, testCloud)
	reserve(t, s, 0, Charge{"{a}", time.Hour, 1}, Charge{"b", time.Hour, 1})
	founded := health(t, s).Founded
	for index := range 20 {
		must(t, s.Update(t.Context(), "accounts", fmt.Sprint(index), increment))
	}

	var holders []*valkeytest.Server
	for _, node := range nodes {
		if len(node.Strings(t, "KEYS", s.prefix+"*")) > 0 {
			holders = append(holders, node)
		}
	}
	if len(holders) != 1 {
		t.Fatalf("%d nodes hold records, but Health watches one", len(holders))
	}
	holders[0].Kill()
	holders[0].Start(t)
	addUser(t, holders[0])
	if !awaitHealth(t, s).Founded.After(founded) {
		t.Error("the node's loss went unnoticed")
	}
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
}
