// Command osproxy is a proxy in front of OpenStack: proper TLS, per-user pacing
// and a guard against account lockouts.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/report"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
)

func main() {
	log.SetOutput(io.Discard) // net/http would quote a surplus answer there, token and all
	go server.LimitMemory()

	cmd, err := rootCommand().ExecuteC()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		printError(cmd, err)
		os.Exit(1)
	}
}

// printError tells why a command failed, in the format of its log if it keeps one.
func printError(cmd *cobra.Command, err error) {
	// The flag parser repeats what it cannot place, which may be a store's URL.
	message := redact.Printable(strings.Join(strings.Fields(redact.URLs(err.Error())), " "))
	if format := cmd.Flags().Lookup("log-format"); format != nil && !format.Hidden && config.LogsJSON(cmd.Flags(), os.Getenv) {
		slog.New(report.NewJSONHandler(cmd.ErrOrStderr(), slog.LevelError)).Error(message)
		return
	}
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "osproxy:", message) // there is nowhere else to tell
}

// exitStatus ends the process with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "osproxy",
		Short: "A proxy for OpenStack: proper TLS, per-user pacing, and no account lockouts",
		Example: `  osproxy demo                       see it work, with no cloud
  osproxy exec -- terraform apply    run one command behind it
  osproxy serve --auth-url https://cloud.example.com:5000/v3`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,

		Args:                       refuseUnknownCommand,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(root *cobra.Command, _ []string) error { return root.Help() },
	}
	root.Flags().SetInterspersed(false) // the flags of `osproxy tofu plan -out=x` are not ours to refuse
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		serveCommand(),
		probeCommand(),
		execCommand(), watchdogCommand(), copyCommand(),
		envCommand(),
		doctorCommand(),
		trustCommand(), caCommand(),
		demoCommand(),
		statusCommand(),
		releaseCommand(),
		forgetCommand(),
		versionCommand(),
	)
	completeSettings(root)
	hideUnusedSettings(root)
	return root
}

// newLogger returns the logger that cfg describes, and the handle on its level.
func newLogger(cfg config.Log, w io.Writer) (*slog.Logger, *slog.LevelVar) {
	level := new(slog.LevelVar)
	level.Set(cfg.SlogLevel())
	if cfg.Format == "json" {
		return slog.New(report.NewJSONHandler(w, level)), level
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level})), level
}
