// Package launch runs one command behind a proxy of its own.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/osproxy/osproxy/internal/app/child"
	"github.com/osproxy/osproxy/internal/app/server"
	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/pki"
	"github.com/osproxy/osproxy/proxy"
)

// drainTimeout lets a login whose client has gone get its answer, or it would count as a failure.
const drainTimeout = 10 * time.Second

// Options describes one run.
type Options struct {
	Config *config.Config
	Cloud  clouds.Cloud
	Args   []string
	Getenv func(string) string
	Log    *slog.Logger
	Stderr io.Writer
}

// Run starts the proxy, runs the command, and reports. The error is for a
// command that did not run; the status is then a shell's, or zero.
func Run(o Options) (status child.Status, err error) {
	command, err := child.New()
	if err != nil {
		return status, err
	}
	defer func() { o.warn(command.Close()) }()

	cfg := *o.Config
	cfg.TLS = config.TLS{Off: cfg.TLS.Off, Names: cfg.TLS.Names, BundleFile: pki.NoBundle}
	var ca []byte
	if !cfg.TLS.Off {
		var pair []byte
		if pair, ca, err = pki.Ephemeral(&cfg); err != nil {
			return status, err
		}
		if cfg.TLS.CertFile, err = command.File("server.pem", pair); err != nil {
			return status, err
		}
	}
	srv, err := server.Start(server.Options{Config: &cfg, Log: o.Log, AccessLog: o.Stderr})
	if err != nil {
		return status, err
	}
	status, err = o.runBehind(srv, command, ca)
	o.warn(Stop(srv))
	if err == nil {
		_, _ = fmt.Fprintln(o.Stderr, "osproxy:", describe(srv.Summary()))
	}
	return status, err
}

func (o Options) runBehind(srv *server.Server, command *child.Child, ca []byte) (child.Status, error) {
	environ, warnings, err := redirection{
		getenv: o.Getenv, cloud: o.Cloud, upstream: o.Config.Upstream.AuthURL, caFile: o.Config.Upstream.CAFile,
		authURL: srv.AuthURL(), ca: ca, file: command.File,
	}.environ()
	if err != nil {
		return child.Status{}, err
	}
	for _, warning := range append(warnings, o.Cloud.Warnings(os.Environ())...) {
		o.warn(errors.New(warning))
	}
	return command.Run(o.Args, append(os.Environ(), environ...))
}

// Stop ends a private proxy whose client is done.
func Stop(srv *server.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if err := srv.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

func (o Options) warn(err error) {
	if err != nil {
		_, _ = fmt.Fprintln(o.Stderr, "osproxy: warning:", err)
	}
}

func describe(s proxy.Summary) string {
	if s.Requests == 0 {
		return "warning: the command sent the proxy nothing; if it used the cloud, look for an auth_url in its own settings"
	}
	line := fmt.Sprintf("%s: %d paced (%v), %d absorbed, %d refused",
		count(s.Requests, "request"), s.Paced, s.Waited.Round(100*time.Millisecond), s.Absorbed, s.Refused)
	if s.LoginsKept > 0 {
		line += ", " + count(s.LoginsKept, "login") + " kept from Keystone"
	}
	return line
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
