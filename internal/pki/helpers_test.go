package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/metrics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got the error %v, want one with %q", err, text)
		}
	}
}

func settings(t testing.TB) *config.Config {
	cfg := config.Default()
	cfg.StateDir = filepath.Join(t.TempDir(), "state")
	return &cfg
}

// running is a Server with what it has logged and counted.
type running struct {
	*Server
	logged   *bytes.Buffer
	registry *prometheus.Registry
}

func tryOpen(cfg *config.Config) (running, error) {
	r := running{logged: new(bytes.Buffer), registry: prometheus.NewRegistry()}
	var err error
	r.Server, err = Open(cfg, slog.New(slog.NewTextHandler(r.logged, nil)), metrics.New(r.registry))
	return r, err
}

func open(t *testing.T, cfg *config.Config) running {
	t.Helper()
	r, err := tryOpen(cfg)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

// metric returns the series whose label values are exactly those, or -1.
func (r running) metric(name string, labels ...string) float64 {
	for _, family := range must(r.registry.Gather()) {
		for _, series := range family.GetMetric() {
			var values []string
			for _, label := range series.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name && strings.Join(values, ",") == strings.Join(labels, ",") {
				return series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return -1
}

func nextPoll() {
	time.Sleep(pollInterval)
	synctest.Wait()
}

// handshake connects two settings in memory, and returns the client's view.
func handshake(server, client *tls.Config) (tls.ConnectionState, error) {
	// A pipe has no buffer, and both sides may write at once: the relays keep what they wrote.
	near, nearRelay := net.Pipe()
	far, farRelay := net.Pipe()
	for from, to := range map[net.Conn]net.Conn{nearRelay: farRelay, farRelay: nearRelay} {
		go func() {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		}()
	}
	_ = near.SetDeadline(time.Now().Add(time.Minute))
	served := make(chan error, 1)
	go func() {
		defer far.Close()
		_, err := tls.Server(far, server).Write([]byte("x"))
		served <- err
	}()
	conn := tls.Client(near, client)
	_, err := io.ReadAll(conn)
	_ = near.Close()
	return conn.ConnectionState(), errors.Join(err, <-served)
}

func trustingOnly(path, name string) *tls.Config {
	return &tls.Config{ServerName: name, RootCAs: must(must(readFile(path)).addTo(x509.NewCertPool()))}
}

// company is a CA with no constraints.
type company struct {
	*tls.Certificate
	file string
}

func newCompany(t *testing.T, name string) company {
	ca := must(sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(caLifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}, nil))
	return company{ca, write(t, filepath.Join(t.TempDir(), "ca.pem"), encodeCertificate(ca.Leaf.Raw))}
}

// pair is a certificate for either side, followed by its key.
func (c company) pair(lifetime time.Duration, names ...string) []byte {
	leaf := must(sign(&x509.Certificate{
		DNSNames: names, NotAfter: time.Now().Add(lifetime), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}, c.Certificate))
	leaf.Certificate = leaf.Certificate[:1]
	return must(encodePair(leaf))
}

func write(t *testing.T, path string, content []byte) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func contains(bundle string, ca *x509.Certificate) bool {
	return bytes.Contains(must(os.ReadFile(bundle)), encodeCertificate(ca.Raw))
}
