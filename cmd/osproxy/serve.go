package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/exports"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
)

// drainTimeout outlasts the default max_wait, and ends before Kubernetes' SIGKILL at 30 s.
const drainTimeout = 28 * time.Second

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the proxy",
		Long: `Run the proxy, and print the exports that a client needs. Logs go to standard error.
With --log-format=json it prints only JSON: osproxy env gives the exports.

Every flag is also a variable (--auth-url is OSPROXY_AUTH_URL) and a key in the
config file. SIGHUP or a change to that file reloads it. SIGTERM lets requests
finish, then exits.`,
		Example: `  osproxy serve --auth-url https://cloud.example.com:5000/v3
  OS_CLOUD=prod osproxy serve --rate 600/m --lockout-threshold 3
  osproxy serve --config /etc/osproxy/config.yaml`,
		Args: cobra.NoArgs,
	}
	source := config.Bind(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		load := func() (*config.Config, error) { return source.Load(os.Getenv) }
		return serve(cmd.Context(), load, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func serve(ctx context.Context, load func() (*config.Config, error), stdout, stderr io.Writer) error {
	// Left alone, each of these kills the process: an early reload, or a log reader that went away.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE)

	cfg, err := load()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	log, level := newLogger(cfg.Log, stderr)
	srv, err := server.Start(server.Options{Config: cfg, Log: log, LogLevel: level, AccessLog: stdout, Version: buildVersion()})
	if err != nil {
		return err
	}
	log.Info("serving", "url", srv.AuthURL(), "cacert", srv.BundleFile(), "admin", srv.AdminURL(),
		"upstream", cfg.Upstream.AuthURL, "mode", cfg.Mode, "rate", cfg.Limits.Rate.String(), "version", buildVersion())
	if cfg.Log.Format != "json" {
		out := stdout
		if cfg.Log.Access {
			out = stderr // a stream of JSON lines must contain nothing else
		}
		_, _ = fmt.Fprint(out, exports.Target{AuthURL: cfg.ExportedURL(srv.AuthURL(), os.Getenv), CAFile: srv.BundleFile()}.Brief())
	}
	debug.FreeOSMemory() // what reading the system's roots left behind
	go srv.Watch(ctx, load, hangups)

	select {
	case <-ctx.Done():
	case err = <-srv.Failed():
	}
	stop() // From here a second signal ends the process at once.
	log.Info("draining")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := srv.Shutdown(ctx); errors.Is(err, context.DeadlineExceeded) {
		log.Warn("cut off the requests that did not finish", "after", drainTimeout)
	} else if err != nil {
		log.Warn("shutdown was not clean", "error", err)
	}
	return err
}
