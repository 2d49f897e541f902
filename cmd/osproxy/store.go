package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
	"github.com/osproxy/osproxy/internal/store"
)

func notOnRecord(cfg *config.Config, account string) error {
	return fmt.Errorf("no account %q of %s is on record in %s: osproxy status lists them", account, cloudName(cfg), store.Name(cfg))
}

func cloudName(cfg *config.Config) string { return cmp.Or(cfg.Upstream.AuthURL, "any cloud") }

// onStore returns a command's RunE, which works on the records that a proxy with the same settings uses.
func onStore(source *config.Source, run func(cfg *config.Config, records store.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := loadLenient(cmd, source)
		if err != nil {
			return err
		}
		records, err := store.Open(cfg)
		if err != nil {
			return err
		}
		defer records.Close()
		return run(cfg, records, args)
	}
}

// loadLenient gets past a typo that the running proxy has refused to reload.
func loadLenient(cmd *cobra.Command, source *config.Source) (*config.Config, error) {
	cfg, warning, err := source.LoadLenient(os.Getenv)
	if warning != nil {
		_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "osproxy: warning:", redact.URLs(warning.Error()))
	}
	return cfg, err
}

// completeAccounts offers the confirmed accounts at risk.
func completeAccounts(source *config.Source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		cfg, _, err := source.LoadLenient(os.Getenv)
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		records, err := store.Open(cfg)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer records.Close()
		status, _ := readCloud(cmd.Context(), *cfg, records, cfg.Upstream.AuthURL, nil) // those that it could read will do
		for _, account := range status.atRisk {
			if account.ID != "" && redact.Printable(account.Name) == account.Name && strings.HasPrefix(account.Name, typed) {
				names = append(names, account.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
