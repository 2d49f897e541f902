package main

import (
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
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the accounts at risk, and the clients that caused it",
		Long: `List each account with attempts spent or a hold, and the clients that sent a
refused password. It reads the store, with or without a running proxy: give it
the settings that the proxy has.`,
		Example: `  OS_CLOUD=prod osproxy status
  osproxy status --config /etc/osproxy/config.yaml --json`,
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	onStore(cmd, func(cfg *config.Config, records store.Store, _ []string) error {
		accounts, unread := auth.Status(cmd.Context(), records, auth.PolicyOf(cfg))
		out := cmd.OutOrStdout()
		switch {
		case len(accounts) == 0 && unread != nil:
		case *asJSON:
			if err := json.MarshalEncode(jsontext.NewEncoder(out, jsontext.WithIndent("  ")), accounts); err != nil {
				return err
			}
		case len(accounts) == 0:
			_, _ = fmt.Fprintf(out, "No account of %s is at risk.\n", cfg.Upstream.AuthURL)
		default:
			printAccounts(out, accounts)
		}
		return unread
	})
	return cmd
}

// onStore makes a command work on the records that a proxy with the same settings uses.
func onStore(cmd *cobra.Command, run func(cfg *config.Config, records store.Store, args []string) error) {
	source := config.Bind(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cfg, err := source.Load(os.Getenv)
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

func printAccounts(out io.Writer, accounts []auth.Account) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	_, _ = fmt.Fprintln(table, "ACCOUNT\tSPENT\tLEFT\tHELD\tCLIENTS THAT SENT A REFUSED PASSWORD")
	for _, account := range accounts {
		lead := fmt.Sprintf("%s\t%d\t%d", printable(account.Name), account.Spent, account.Left)
		for row := range max(1, len(account.Holds), len(account.Senders)) {
			var held, client string
			if row < len(account.Holds) {
				hold := account.Holds[row]
				if held = hold.What + ", until the count restarts"; !hold.Until.IsZero() {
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
