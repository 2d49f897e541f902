//go:build e2e

// Package deploy_test tests deploy/, the image and the archives with the real tools.
package deploy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/e2e/harness"
)

func source(path string) string { return filepath.Join(harness.Root(), path) }

// tool runs a program with an empty home, where it finds no real cluster or cloud.
func tool(t *testing.T, program string, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, harness.BareEnv(t), program, args...)
}

// niceness lets other tests go first. At the default of 10, they starve a build for minutes.
const niceness = "-n3"

// build runs a program that compiles, with this machine's Go settings and caches.
func build(t *testing.T, program string, args ...string) string {
	t.Helper()
	staticBinary(t) // builds that start together on a cold cache would each compile everything
	return harness.Run(t, os.Environ(), "nice", append([]string{niceness, program}, args...)...).OK(t)
}

// staticBinary is osproxy as the image and the archives build it.
func staticBinary(t *testing.T) string {
	t.Helper()
	path, err := buildStatic()
	harness.Check(t, err)
	return path
}

var buildStatic = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(os.Args[0]), "osproxy-static") // go test removes that folder
	out, err := exec.Command("env", "CGO_ENABLED=0", "nice", niceness, "go", "build", "-C", harness.Root(), "-trimpath", "-o", path, "./cmd/osproxy").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building osproxy: %w\n%s", err, out)
	}
	return path, nil
})

// put writes a file that all may read, and the folders above it.
func put(t *testing.T, path, content string) {
	t.Helper()
	harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Check(t, os.WriteFile(path, []byte(content), 0o644))
}

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Check(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func fromJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func mustContain(t *testing.T, what, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%.3000s", what, want, text)
		}
	}
}
