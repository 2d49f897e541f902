// Package launch runs one command behind a proxy of its own.
package launch

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"strings"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/child"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/report"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
)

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
	Quiet  bool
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
	if err := selected.checkCAs(); err != nil {
		return status, err
	}
	process, err := child.New(child.Options{SpareFolder: o.Config.StateDir, KillNotice: o.killNotice()})
	if err != nil {
		return status, err
	}
	defer func() {
		if err := process.Close(); err != nil {
			o.warn(err.Error())
		}
	}()
	if outer := selected.command.variable(proxyVariable); outer != "" {
		return o.runInside(intercept.Outer(outer), selected, process)
	}
	return o.runWithProxy(selected, process)
}

func (o Options) runWithProxy(selected *selection, process *child.Child) (status child.Status, err error) {
	run, err := report.Start(report.Options{
		Report: o.Report, Command: o.Args, Stderr: o.Stderr, Quiet: o.Quiet, JSON: o.logsJSON(), Limits: o.Config.Limits,
	})
	if err != nil {
		return status, err
	}
	defer run.Close()
	metrics, stopAdmin, err := server.ServeMetrics(o.Config.AdminListen, o.Version, o.Log)
	if err != nil {
		return status, err
	}
	defer stopAdmin()
	proxy, err := intercept.Start(intercept.Options{
		Config: o.Config, Discover: o.Discover, Metrics: metrics, Recorder: run, Log: o.Log, AccessLog: o.Stderr, Warn: o.warn,
	})
	if err != nil {
		return status, err
	}
	status, err = o.runBehind(proxy, selected, process)
	shutDown(proxy.Shutdown, process.NextSignal, o.warn)
	if err != nil {
		return status, err
	}
	if run.Totals().LoginsRefused > 0 && o.Config.Store == "" && selected.command.inCI() {
		o.warn("Keystone refused a login, and this CI job has no shared store. Unless every later job starts from this one's " + o.Config.StateDir +
			", reruns will lock the account: use an application credential, or --store (see docs/ci.md)")
	}
	run.SetTunnelled(proxy.TunnelledCatalogOrigins())
	return status, run.Finish()
}

func (o Options) runInside(outer intercept.Outer, selected *selection, process *child.Child) (child.Status, error) {
	if o.Report != "" {
		return child.Status{}, errors.New("this run is inside another osproxy exec, which serves its requests: give --report to that one")
	}
	if _, err := outer.CA(); err != nil {
		return child.Status{}, fmt.Errorf("%s says that this run is inside another osproxy exec, but that does not answer (%w): start from a shell that is outside it", proxyVariable, err)
	}
	if len(o.ProxyFlags) > 0 {
		o.warn("this run is inside another osproxy exec, whose settings apply in the place of " + strings.Join(o.ProxyFlags, ", "))
	}
	return o.runBehind(outer, selected, process)
}

func (o Options) runBehind(proxy proxyServer, selected *selection, process *child.Child) (child.Status, error) {
	a := &arrangement{selection: selected, server: proxy, folder: process.Folder, writeCopy: process.WriteCopy, goos: runtime.GOOS}
	command, err := a.forCommand()
	if err != nil {
		return child.Status{}, err
	}
	for _, warning := range a.warnings {
		proxy.Warn(warning) // once, though each launcher finds it again
	}
	return process.Run(command.args, command.environ)
}

func (o Options) logsJSON() bool { return o.Config.Log.Format == "json" }

// killNotice is written by the watchdog, which has no logger.
func (o Options) killNotice() string {
	const notice = "the proxy was killed, so its command is being stopped"
	if o.logsJSON() {
		return `{"level":"ERROR","msg":"` + notice + `"}`
	}
	return "osproxy: " + notice
}

func (o Options) warn(sentence string) { o.Log.Warn(sentence) }
