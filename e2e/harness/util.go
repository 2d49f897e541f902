//go:build e2e

package harness

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/freeport"
)

// hangTimeout ends a wait that has hung. No test comes near it on any machine.
const hangTimeout = 5 * time.Minute

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true. what completes "waiting for".
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangTimeout); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// FreeAddress is a 127.0.0.1:PORT that is the test's own until it ends, even while no server listens there.
func FreeAddress(t testing.TB) string {
	t.Helper()
	port, err := freeport.Reserve()
	Check(t, err)
	t.Cleanup(func() { Check(t, port.Close()) })
	return port.Address
}

// AwaitListener waits until the process accepts connections at address.
func (p *Process) AwaitListener(t testing.TB, address string) {
	t.Helper()
	Eventually(t, "a listener at "+address, func() bool {
		if !p.Running() {
			t.Fatalf("%s ended before it listened:\n%s", p.cmd.Path, tail(p.Stderr(t)))
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// WriteFile writes a file in a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Check(t, err)
	return string(content)
}
