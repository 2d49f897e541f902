package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
)

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release ACCOUNT",
		Short: "Let a held account try again",
		Long: `Forget an account's refused passwords and lift its holds. ACCOUNT is a name,
name@domain or a user id. The attempts spent are kept, so this cannot lock it.

--reset zeroes them too. Use it only once Keystone's own count is zero: after an
administrator's reset, or a successful login that did not pass through the proxy.`,
		Example: `  OS_CLOUD=prod osproxy release alice
  osproxy release --config /etc/osproxy/config.yaml alice@Default --reset`,
	}
	reset := cmd.Flags().Bool("reset", false, "also zero the attempts spent")
	unconfirmed := cmd.Flags().Bool("unconfirmed", false, "with --reset and no ACCOUNT: drop every name that has never logged in, to make room in a full store")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *unconfirmed && *reset && len(args) == 0 || !*unconfirmed && len(args) == 1 && args[0] != "" {
			return nil
		}
		return errors.New("usage: osproxy release ACCOUNT [--reset], or osproxy release --unconfirmed --reset")
	}
	onStore(cmd, func(cfg *config.Config, records store.Store, args []string) error {
		if *unconfirmed {
			dropped, err := auth.ForgetUnconfirmed(cmd.Context(), records)
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "names dropped: %d\n", dropped)
			return err
		}
		released, err := auth.Release(cmd.Context(), records, auth.PolicyOf(cfg), args[0], *reset)
		if err == nil && len(released) == 0 {
			return fmt.Errorf("no account %q of %s is on record: osproxy status lists them", args[0], cfg.Upstream.AuthURL)
		}
		for _, name := range released {
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), "released", printable(name))
		}
		return err
	})
	return cmd
}
