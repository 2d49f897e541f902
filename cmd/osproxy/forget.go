package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/proxy/fix"
)

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget kubeconfig [CLUSTER_ID]",
		Short: "Drop the kubeconfigs that --fix kubeconfig has kept",
		Long: `Drop the kubeconfigs kept for one cluster, or for all, so that the next read gets
a new certificate. The old certificate is not revoked. It works on the store,
with or without a running proxy: give it the settings that the proxy has.`,
		Example: `  OS_CLOUD=prod osproxy forget kubeconfig
  osproxy forget kubeconfig --config /etc/osproxy/config.yaml 4d1ecb2c-229a-11e8-9c75-0255ac100ceb`,
		ValidArgs: []string{string(config.Kubeconfig)},
		Args: func(_ *cobra.Command, args []string) error {
			// An empty id, as from an unset variable, must not mean every cluster.
			if len(args) == 0 || len(args) > 2 || args[0] != string(config.Kubeconfig) || args[len(args)-1] == "" {
				return errors.New("usage: osproxy forget kubeconfig [CLUSTER_ID]")
			}
			return nil
		},
	}
	cmd.RunE = onStore(config.Bind(cmd.Flags()), func(cfg *config.Config, records store.Store, args []string) error {
		var cluster string
		if len(args) == 2 {
			cluster = args[1]
		}
		dropped, err := fix.ForgetKubeconfigs(cmd.Context(), records, cluster)
		if err == nil || dropped > 0 {
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "kubeconfigs dropped for %s: %d\n", cfg.Upstream.AuthURL, dropped)
		}
		return err
	})
	return cmd
}
