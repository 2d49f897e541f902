package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/osproxy/osproxy/internal/app/child"
	"github.com/osproxy/osproxy/internal/app/launch"
	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/config"
)

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run one command behind a private proxy",
		Long: `Run one command behind a private proxy, for the cloud that OS_CLOUD or OS_AUTH_URL
names. Your files stay as they are, and the lockout guard remembers from run to run.

The command gets the terminal and signals, and its exit status is passed on. One
line on standard error then says what the proxy did.`,
		Example: `  osproxy exec -- terraform apply
  OS_CLOUD=prod osproxy exec --rate 10/s -- ansible-playbook site.yml
  osproxy exec -- openstack --os-cloud prod server list`,
	}
	source := config.Bind(cmd.Flags())
	cmd.Flags().SetInterspersed(false)
	makePrivate(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a command, as in: osproxy exec -- terraform apply")
		}
		getenv := launch.Getenv(os.Getenv, args)
		cfg, err := source.Load(getenv)
		if err != nil {
			return err
		}
		cloud, err := clouds.Current(getenv)
		if err != nil {
			return err
		}
		if err := launch.Adopt(cfg, cloud, cmd.Flags().Changed("auth-url")); err != nil {
			return err
		}
		log, _ := newLogger(cfg.Log, cmd.ErrOrStderr())
		status, err := launch.Run(launch.Options{Config: cfg, Cloud: cloud, Args: args, Getenv: getenv, Log: log, Stderr: cmd.ErrOrStderr()})
		if status.Code == 0 {
			return err
		}
		if err != nil {
			_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "osproxy:", err)
		}
		status.Raise()
		return exitStatus(status.Code)
	}
	return cmd
}

// makePrivate gives flags values that beat a config file or variables meant for serve.
func makePrivate(flags *pflag.FlagSet) {
	for name, value := range map[string]string{"listen": "127.0.0.1:0", "admin-listen": config.AdminOff, "log-level": "warn", "public-url": "", "tls-cert": "", "tls-key": ""} {
		flag := flags.Lookup(name)
		_ = flag.Value.Set(value) // it only keeps the text
		flag.DefValue, flag.Hidden = value, value == ""
	}
}

func watchdogCommand() *cobra.Command {
	return &cobra.Command{
		Use:    child.WatchdogCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return child.Watch(os.Stdin, os.Stdout, os.Stderr) },
	}
}
