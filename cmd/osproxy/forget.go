package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/proxy/fix"
)

const thresholdWord = "threshold"

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget (threshold | kubeconfig [CLUSTER_ID])",
		Short: "Drop a cloud's stored lockout threshold, or the kubeconfigs that --fix kubeconfig has kept",
		Long: `threshold: the store keeps the lowest --lockout-threshold that serve or exec was
given for a cloud, and every command uses it. Drop it to give a higher one. A
proxy that was given one goes on using it, and stores it again at its next start
or reload.

kubeconfig: drop the kubeconfigs kept for one cluster, or for all, so that the next
read gets a new certificate. The old certificate is not revoked.

It works on the store, with or without a running proxy: give it the settings that
the proxy has.`,
		Example: `  OS_CLOUD=prod osproxy forget threshold
  osproxy forget kubeconfig --config /etc/osproxy/config.yaml 4d1ecb2c-229a-11e8-9c75-0255ac100ceb`,
		ValidArgs: []string{string(config.Kubeconfig), thresholdWord},
		Args: func(_ *cobra.Command, args []string) error {
			threshold := len(args) == 1 && args[0] == thresholdWord
			// An empty id, as from an unset variable, must not mean every cluster.
			kubeconfigs := len(args) > 0 && len(args) <= 2 && args[0] == string(config.Kubeconfig) && args[len(args)-1] != ""
			if threshold || kubeconfigs {
				return nil
			}
			return errors.New("usage: osproxy forget kubeconfig [CLUSTER_ID], or osproxy forget threshold")
		},
	}
	cmd.RunE = onStore(config.Bind(cmd.Flags()), func(cfg *config.Config, records store.Store, args []string) error {
		if args[0] == thresholdWord {
			return forgetThreshold(cmd, cfg, records)
		}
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

func forgetThreshold(cmd *cobra.Command, cfg *config.Config, records store.Store) error {
	accounts, err := auth.OpenAccounts(cmd.Context(), records, cfg)
	if err != nil {
		return err
	}
	switch forgotten, err := accounts.ForgetThreshold(cmd.Context()); {
	case err != nil:
		return err
	case forgotten == 0:
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s has no threshold for %s\n", store.Name(cfg), cfg.Upstream.AuthURL)
	default:
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "threshold dropped for %s: %d\n", cfg.Upstream.AuthURL, forgotten)
	}
	return nil
}
