package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/doctor"
	"github.com/osproxy/osproxy/internal/config"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, the certificates, Keystone and the catalog",
		Long: `Check the config, the certificates, the store and Keystone, and name the fix for
each failure. With credentials in OS_CLOUD or OS_*, log in through the lockout
guard and check every endpoint of the catalog. The exit status is 1 if a check fails.`,
		Example: `  OS_CLOUD=prod osproxy doctor
  osproxy doctor --offline --config /etc/osproxy/config.yaml`,
		Args: cobra.NoArgs,
	}
	offline := cmd.Flags().Bool("offline", false, "check the config and its files alone")
	source := config.Bind(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !doctor.Run(cmd.Context(), doctor.Options{
			Load:   func() (*config.Config, error) { return source.Load(os.Getenv) },
			Getenv: os.Getenv, NamedUpstream: cmd.Flags().Changed("auth-url"), Offline: *offline, Out: cmd.OutOrStdout(),
		}) {
			return exitStatus(1)
		}
		return nil
	}
	return cmd
}
