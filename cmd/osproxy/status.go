package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
	"github.com/osproxy/osproxy/internal/store"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [ACCOUNT]",
		Short: "List the accounts at risk, and the clients that caused it",
		Long: `List each account with attempts spent or a hold, and the clients that sent a
refused password. It reads the store, with or without a running proxy: give it
the settings that the proxy has.

A name that has never logged in may be a mistyped password, so it is shown as a
digest, such as #5f3a9c01d2e4. Give it as ACCOUNT to see its own line.`,
		Example: `  OS_CLOUD=prod osproxy status
  osproxy status --config /etc/osproxy/config.yaml --json`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	source := config.Bind(cmd.Flags())
	cmd.RunE = onStore(source, func(cfg *config.Config, records store.Store, args []string) error {
		accounts, unread := accountsAtRisk(cmd.Context(), cfg, records, args)
		if len(accounts) == 0 && unread != nil {
			return unread
		}
		out := cmd.OutOrStdout()
		if *asJSON {
			_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "Store:", store.Name(cfg))
			return errors.Join(unread, json.MarshalEncode(jsontext.NewEncoder(out, jsontext.WithIndent("  ")), accounts))
		}
		_, _ = fmt.Fprintf(out, "Cloud: %s\nStore: %s\n", cfg.Upstream.AuthURL, store.Name(cfg))
		switch {
		case len(accounts) > 0:
			printAccounts(out, accounts)
		case len(args) > 0:
			_, _ = fmt.Fprintln(out, printable(args[0]), "is not at risk in this store.")
		default:
			_, _ = fmt.Fprintln(out, "No account in this store is at risk.")
		}
		return unread
	})
	cmd.ValidArgsFunction = completeAccounts(source)
	return cmd
}

func accountsAtRisk(ctx context.Context, cfg *config.Config, records store.Store, args []string) ([]lockout.Account, error) {
	if len(args) > 0 {
		found, err := auth.Find(ctx, records, auth.PolicyOf(cfg), args[0])
		if err == nil && len(found.Names) == 0 {
			err = notOnRecord(cfg, args[0])
		}
		return found.AtRisk, err
	}
	accounts, err := auth.Status(ctx, records, auth.PolicyOf(cfg))
	if errors.Is(err, auth.ErrUnusedStore) {
		return nil, fmt.Errorf("no proxy has used the store %s for the cloud %s, so it says nothing of any account: "+
			"run status as the proxy's user, with its --config, or its --auth-url and --state-dir or --store", store.Name(cfg), cfg.Upstream.AuthURL)
	}
	return accounts, err
}

func notOnRecord(cfg *config.Config, account string) error {
	return fmt.Errorf("no account %q of %s is on record in %s: osproxy status lists them", account, cfg.Upstream.AuthURL, store.Name(cfg))
}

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
		accounts, _ := auth.Status(cmd.Context(), records, auth.PolicyOf(cfg)) // those that it could read will do
		for _, account := range accounts {
			if account.ID != "" && printable(account.Name) == account.Name && strings.HasPrefix(account.Name, typed) {
				names = append(names, account.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func printAccounts(out io.Writer, accounts []lockout.Account) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	_, _ = fmt.Fprintln(table, "ACCOUNT\tSPENT\tLEFT\tHELD\tCLIENTS THAT SENT A REFUSED PASSWORD")
	for _, account := range accounts {
		lead := fmt.Sprintf("%s\t%d\t%d", printable(account.Name), account.Spent, account.Left)
		for row := range max(1, len(account.Holds), len(account.Senders)) {
			var held, client string
			if row < len(account.Holds) {
				hold := account.Holds[row]
				held = hold.What + ", until a login succeeds"
				if !hold.Until.IsZero() {
					held = hold.What + ", until " + hold.Until.Local().Format(time.DateTime)
				}
			}
			if row < len(account.Senders) {
				sender := account.Senders[row]
				client = fmt.Sprintf("%s %q, last at %s", printable(sender.Address), sender.UserAgent, sender.LastSeen.Local().Format(time.DateTime))
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", lead, held, client)
			lead = "\t\t"
		}
	}
}

// printable quotes a client's text if a terminal could take it for anything else.
func printable(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) }) {
		return strconv.Quote(text)
	}
	return text
}
