//go:build e2e

// Package valkeytest runs real Valkey servers on loopback for tests.
package valkeytest

import (
	"net"
	"path/filepath"
	"slices"
	"testing"

	"github.com/valkey-io/valkey-go"

	"github.com/osproxy/osproxy/e2e/harness"
)

// Server is a valkey-server. It writes to disk only on SAVE.
type Server struct {
	*harness.Process // the latest one
	Address, Port    string
	// Flags may be changed before each Start.
	Flags []string

	dir string
}

// New prepares a server on a free port.
func New(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := &Server{Address: harness.FreeAddress(t), Flags: flags, dir: t.TempDir()}
	_, s.Port, _ = net.SplitHostPort(s.Address)
	return s
}

// Start starts a new server.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := New(t, flags...)
	s.Start(t)
	return s
}

// Start starts the server; after Kill, on the same port.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	// A Sentinel must have a file to rewrite.
	base := []string{
		harness.WriteFile(t, "valkey.conf", ""), "--bind", "127.0.0.1", "--port", s.Port, "--save", "", "--dir", s.dir,
		"--cluster-config-file", filepath.Join(s.dir, "nodes.conf"),
	}
	s.Process = harness.Start(t, []string{"LANG=C"}, "valkey-server", slices.Concat(base, s.Flags)...)
	s.AwaitListener(t, s.Address)
}

// URL is the server as a store.
func (s *Server) URL() string { return "redis://" + s.Address }

// Do runs a command that must succeed, on a server with no password or TLS.
func (s *Server) Do(t testing.TB, command ...string) valkey.ValkeyResult {
	t.Helper()
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{s.Address}, ForceSingleClient: true, DisableCache: true, PipelineMultiplex: -1,
	})
	harness.Check(t, err)
	defer client.Close()
	result := client.Do(t.Context(), client.B().Arbitrary(command...).Build())
	harness.Check(t, result.Error())
	return result
}

// Text is Do for a command that answers with a string.
func (s *Server) Text(t testing.TB, command ...string) string {
	t.Helper()
	text, err := s.Do(t, command...).ToString()
	harness.Check(t, err)
	return text
}

// Strings is Do for a command that answers with a list.
func (s *Server) Strings(t testing.TB, command ...string) []string {
	t.Helper()
	list, err := s.Do(t, command...).AsStrSlice()
	harness.Check(t, err)
	return list
}
