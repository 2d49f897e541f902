package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/release"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
	"github.com/osproxy/osproxy/internal/store"
)

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release [ACCOUNT]",
		Short: "Try this shell's password despite a hold, or lift an account's holds",
		Long: `With no ACCOUNT, take the credentials in OS_CLOUD or OS_* and try that password
once, whatever holds it. If Keystone accepts it, every hold ends. It goes through
the running proxy that OS_AUTH_URL names, or else works on the local store. It
asks before the one attempt that could lock the account.

With an ACCOUNT (a name, name@domain or a user id), lift its holds in the store.
The attempts spent are kept, so this cannot lock it. --reset zeroes them too: use
it only once Keystone's own count is zero.`,
		Example: `  osproxy release
  osproxy release --config /etc/osproxy/config.yaml alice@Default`,
	}
	yes := cmd.Flags().Bool("yes", false, "with no ACCOUNT: make the attempt that could lock the account, without asking")
	reset := cmd.Flags().Bool("reset", false, "with an ACCOUNT: also zero the attempts spent")
	unconfirmed := cmd.Flags().Bool("unconfirmed", false, "with --reset and no ACCOUNT: drop every name that has never logged in, to make room in a full store")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		thisShell := len(args) == 0 && !*reset && !*unconfirmed
		oneAccount := len(args) == 1 && args[0] != "" && !*unconfirmed && !*yes
		purge := len(args) == 0 && *reset && *unconfirmed && !*yes
		if thisShell || oneAccount || purge {
			return nil
		}
		return errors.New("usage: osproxy release [--yes], osproxy release ACCOUNT [--reset], or osproxy release --unconfirmed --reset")
	}
	source := config.Bind(cmd.Flags())
	cmd.ValidArgsFunction = completeAccounts(source)
	releaseInStore := onStore(source, func(cfg *config.Config, records store.Store, args []string) error {
		accounts, err := auth.OpenAccounts(cmd.Context(), records, cfg)
		if err != nil {
			return err
		}
		if *unconfirmed {
			dropped, err := accounts.ForgetUnconfirmed(cmd.Context())
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "names dropped: %d\n", dropped)
			return err
		}
		return releaseAccount(cmd, cfg, accounts, args[0], *reset)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 || *unconfirmed {
			return releaseInStore(cmd, args)
		}
		return release.Run(cmd.Context(), release.Options{
			Getenv:        os.Getenv,
			Load:          func() (*config.Config, error) { return loadLenient(cmd, source) },
			Local:         slices.ContainsFunc([]string{"config", "auth-url", "state-dir", "store"}, cmd.Flags().Changed),
			NamedUpstream: cmd.Flags().Changed("auth-url"),
			AskPassword:   askPassword,
			Confirm:       func(account string) bool { return *yes || confirmLockingAttempt(account) },
			Out:           cmd.OutOrStdout(),
		})
	}
	return cmd
}

func releaseAccount(cmd *cobra.Command, cfg *config.Config, accounts *auth.Accounts, account string, reset bool) error {
	found, err := accounts.Release(cmd.Context(), account, reset)
	if err != nil {
		return err
	}
	if len(found.Names) == 0 {
		return notOnRecord(cfg, account)
	}
	out := cmd.OutOrStdout()
	stillHeld := slices.DeleteFunc(found.AtRisk, func(a lockout.Account) bool { return len(a.Holds) == 0 })
	for _, name := range found.Names {
		if !slices.ContainsFunc(stillHeld, func(a lockout.Account) bool { return a.Name == name }) {
			_, _ = fmt.Fprintln(out, "released", redact.Printable(name))
		}
	}
	for _, held := range stillHeld {
		_, _ = fmt.Fprintf(out, "%s is still held (%s), with %d attempts spent. Run `osproxy release` in its client's shell, "+
			"or add --reset once Keystone's own count is zero.\n", redact.Printable(held.Name), held.Holds[0].What, held.Spent)
	}
	return nil
}

func askPassword(account string) (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", fmt.Errorf("there is no password for %s, and no terminal to ask on: set OS_PASSWORD", account)
	}
	fmt.Fprintf(os.Stderr, "Password of %s: ", account)
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	fmt.Fprintln(os.Stderr)
	return string(password), err
}

func confirmLockingAttempt(account string) bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && confirm("If this password is wrong, trying it may lock "+account+". Try it?")
}

func confirm(question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
}
