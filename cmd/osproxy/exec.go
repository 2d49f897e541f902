package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/child"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/launch"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/report"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
)

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run one command behind a private proxy",
		Long: `Run one command behind a private proxy, which becomes its HTTPS_PROXY. Logins to any
cloud are guarded and requests are paced; all other traffic passes unread. Your files and
the cloud's URLs stay as they are, and the lockout guard remembers from run to run.

The command gets the terminal and signals, and its exit status is passed on. One
line on standard error then says what the proxy did.`,
		Example: `  osproxy exec -- terraform apply
  osproxy exec --cloud prod --rate 10/s -- ansible-playbook site.yml
  osproxy exec --report -- openstack --os-cloud prod server list`,
	}
	var options launch.Options
	flags := cmd.Flags()
	flags.StringVar(&options.CloudName, "cloud", "", "set OS_CLOUD to this `name` of clouds.yaml")
	reportTo := report.AddFlag(flags)
	flags.BoolVar(&options.Quiet, "quiet", false, "leave out the closing line and the progress; warnings stay")
	flags.BoolVar(&options.RewriteURLs, "rewrite-urls", false, "point OS_AUTH_URL and OS_CLIENT_CONFIG_FILE at the proxy, for a client that ignores HTTPS_PROXY")
	flags.BoolVar(&options.Discover, "discover", true, "ask each new host whether it is a Keystone; --discover=false guards only the clouds that are named")
	source := config.Bind(flags)
	flags.Lookup("auth-url").Usage = "a cloud's Keystone URL, beside those in OS_AUTH_URL and clouds.yaml; repeatable"
	flags.SetInterspersed(false)
	makePrivate(flags)
	_ = cmd.RegisterFlagCompletionFunc("cloud", completeClouds) // fails only for an unknown flag

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 0 {
			return errors.New("name a command, as in: osproxy exec -- terraform apply")
		}
		options.Config, err = source.LoadWithoutCloud(os.Getenv)
		if err != nil {
			return err
		}
		options.Args, options.Environ, options.Stderr = args, os.Environ(), cmd.ErrOrStderr()
		options.AuthURLs, options.Report, options.ProxyFlags = source.AuthURLs(), *reportTo, proxyFlags(flags)
		options.Version, options.Log = buildVersion(), newRunLogger(options.Config.Log, options.Stderr)
		status, err := launch.Run(options)
		if status.Code == 0 {
			return err
		}
		if err != nil {
			printError(cmd, err)
		}
		status.Raise()
		return exitStatus(status.Code)
	}
	return cmd
}

// Under a client's name this program is a launcher, and none of its own commands apply.
func init() {
	if !launch.IsLauncher(os.Args) {
		return
	}
	status, err := launch.RunLauncher(os.Args, os.Environ())
	if err != nil {
		fmt.Fprintln(os.Stderr, "osproxy:", redact.Printable(err.Error()))
	}
	os.Exit(status.Code)
}

// newRunLogger writes sentences for a person, unless JSON is asked for.
func newRunLogger(cfg config.Log, stderr io.Writer) *slog.Logger {
	if cfg.Format == "json" {
		log, _ := newLogger(cfg, stderr)
		return log
	}
	return slog.New(report.NewLogHandler(stderr, cfg.SlogLevel()))
}

// proxyFlags lists the flags given that configure the proxy, rather than name its clouds.
func proxyFlags(flags *pflag.FlagSet) (given []string) {
	flags.Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"auth-url", "upstream-ca", "cloud", "rewrite-urls", "quiet", "log-format"}, flag.Name) {
			given = append(given, "--"+flag.Name)
		}
	})
	return given
}

func completeClouds(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	files, err := clouds.Load(os.Getenv, "")
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return files.Names(), cobra.ShellCompDirectiveNoFileComp
}

// makePrivate gives flags values that beat a config file or variables meant for serve.
func makePrivate(flags *pflag.FlagSet) {
	for name, value := range map[string]string{"listen": "127.0.0.1:0", "admin-listen": config.AdminOff, "log-level": "warn", "public-url": "", "tls-cert": "", "tls-key": ""} {
		flag := flags.Lookup(name)
		_ = flag.Value.Set(value) // it only keeps the text
		flag.DefValue = value
	}
}

func watchdogCommand() *cobra.Command {
	return &cobra.Command{
		Use:    child.WatchdogCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return child.Watch(os.Stdin, os.Stdout, os.Stderr) },
	}
}
