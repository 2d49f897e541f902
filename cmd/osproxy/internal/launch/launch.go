// Package launch runs one command behind a proxy of its own.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/child"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/report"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
)

// drainTimeout lets a login whose client has gone get its answer, or it would count as a failure.
const drainTimeout = 10 * time.Second

// Options describes one run.
type Options struct {
	// Config may name no cloud.
	Config        *config.Config
	Args, Environ []string
	// AuthURLs and CloudName are the values of --auth-url and --cloud.
	AuthURLs    []string
	CloudName   string
	RewriteURLs bool
	Discover    bool
	// Report is the value of --report.
	Report string
	// ProxyFlags are the flags given that only a run with a proxy of its own can honour.
	ProxyFlags []string
	Version    string
	Log        *slog.Logger
	Stderr     io.Writer
}

// Run starts the proxy, runs the command, and reports. For a command that did
// not run, the status is a shell's, or zero.
func Run(o Options) (status child.Status, err error) {
	selected, err := selectClouds(o)
	if err != nil {
		return status, err
	}
	process, err := child.New()
	if err != nil {
		return status, err
	}
	defer func() {
		if err := process.Close(); err != nil {
			o.warn(err.Error())
		}
	}()
	if outer := selected.command.variable(outerRunVariable); outer != "" {
		return o.runInside(intercept.Outer(outer), selected, process)
	}
	return o.runWithProxy(selected, process)
}

func (o Options) runWithProxy(selected *selection, process *child.Child) (status child.Status, err error) {
	run, err := report.Start(report.Options{Report: o.Report, Command: o.Args, Stderr: o.Stderr})
	if err != nil {
		return status, err
	}
	defer run.Close()
	metrics, stopAdmin, err := server.ServeMetrics(o.Config.AdminListen, o.Version, o.Log)
	if err != nil {
		return status, err
	}
	defer stopAdmin()
	forgetful := isForgetful(o.Config, selected.command)
	proxy, err := intercept.Start(intercept.Options{
		Config: o.Config, Discover: o.Discover, Metrics: metrics, Observer: run, Log: o.Log, AccessLog: o.Stderr, Warn: o.warn,
	})
	if err != nil {
		return status, err
	}
	status, err = o.runBehind(proxy, selected, process)

	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	proxy.Shutdown(ctx)
	if err != nil {
		return status, err
	}
	if forgetful && run.Totals().LoginsRefused > 0 {
		o.warn("Keystone refused a login, and this CI job began with no record of earlier ones. If each job does, reruns will lock the account: " +
			"keep " + o.Config.StateDir + " from job to job, even when one fails, or use --store (see docs/ci.md)")
	}
	return status, run.Finish()
}

func (o Options) runInside(outer intercept.Outer, selected *selection, process *child.Child) (child.Status, error) {
	if o.Report != "" {
		return child.Status{}, errors.New("this run is inside another osproxy exec, which serves its requests: give --report to that one")
	}
	if _, err := outer.CA(); err != nil {
		return child.Status{}, fmt.Errorf("%s says that this run is inside another osproxy exec, but that does not answer (%w): start from a shell that is outside it", outerRunVariable, err)
	}
	if len(o.ProxyFlags) > 0 {
		o.warn("this run is inside another osproxy exec, whose settings apply in the place of " + strings.Join(o.ProxyFlags, ", "))
	}
	return o.runBehind(outer, selected, process)
}

func (o Options) runBehind(proxy proxyServer, selected *selection, process *child.Child) (child.Status, error) {
	a := &arrangement{selection: selected, server: proxy, file: process.File, goos: runtime.GOOS, caFiles: map[string]string{}}
	command, err := a.arrange()
	if err != nil {
		return child.Status{}, err
	}
	for _, warning := range a.warnings {
		o.warn(warning)
	}
	return process.Run(command.args, command.environ)
}

// isForgetful is true in a CI job that begins with no records, as every job on a throwaway runner does.
func isForgetful(cfg *config.Config, command invocation) bool {
	_, err := os.Stat(filepath.Join(cfg.StateDir, "store"))
	inCI := !slices.Contains([]string{"", "0", "false"}, strings.ToLower(command.variable("CI")))
	return inCI && cfg.Store == "" && errors.Is(err, fs.ErrNotExist)
}

func (o Options) warn(sentence string) {
	_, _ = fmt.Fprintln(o.Stderr, "osproxy: warning:", sentence) // there is nowhere else to tell
}
