package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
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
	"github.com/osproxy/osproxy/internal/urls"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [ACCOUNT]",
		Short: "List the accounts at risk, and the clients that caused it",
		Long: `List each account with attempts spent or a hold, and the clients that sent a
refused password. It reads the store, with or without a running proxy: give it
the settings that the proxy has. With no cloud named, it lists all the store's clouds.

A name that has never logged in may be a mistyped password, so it is shown as a
digest, such as #5f3a9c01d2e4. Give it as ACCOUNT to see its own line.`,
		Example: `  osproxy status
  OS_CLOUD=prod osproxy status alice
  osproxy status --config /etc/osproxy/config.yaml --json`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	source := config.Bind(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadLenient(cmd, source)
		if errors.Is(err, config.ErrNoCloud) {
			cfg, err = source.LoadWithoutCloud(os.Getenv)
		}
		if err != nil {
			return err
		}
		clouds, unread := readStatus(cmd.Context(), cfg, args)
		if len(clouds) == 0 {
			return unread
		}
		if *asJSON {
			_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "Store:", store.Name(cfg))
			return errors.Join(unread, printStatusJSON(cmd.OutOrStdout(), clouds))
		}
		printStatus(cmd.OutOrStdout(), store.Name(cfg), clouds, args)
		return unread
	}
	cmd.ValidArgsFunction = completeAccounts(source)
	return cmd
}

type cloudStatus struct {
	authURL   string
	threshold auth.Threshold
	atRisk    []lockout.Account
}

// readStatus reads cfg's cloud, or else all. It returns those that the store can speak for, and an error if there is none.
func readStatus(ctx context.Context, cfg *config.Config, args []string) (clouds []cloudStatus, err error) {
	records, err := store.Open(cfg)
	if err != nil {
		return nil, err
	}
	defer records.Close()
	listed, err := store.Clouds(ctx, records)
	if cfg.Upstream.AuthURL != "" {
		named := urls.KeystoneName(cfg.Upstream.AuthURL)
		listed = slices.DeleteFunc(listed, func(cloud store.Cloud) bool { return cloud.AuthURL != named })
		if len(listed) == 0 { // earlier releases kept no list
			listed = []store.Cloud{{AuthURL: cfg.Upstream.AuthURL, Served: true}}
		}
	}
	for _, cloud := range listed {
		status, cloudErr := readCloud(ctx, *cfg, records, cloud.AuthURL, args)
		if len(status.atRisk) > 0 || cloudErr == nil && cloud.Served {
			clouds = append(clouds, status)
		}
		if !errors.Is(cloudErr, auth.ErrUnusedStore) && !errors.Is(cloudErr, errNotOnRecord) {
			err = errors.Join(err, cloudErr)
		}
	}
	switch {
	case len(clouds) > 0 || err != nil:
		return clouds, err
	case len(args) > 0:
		return nil, notOnRecord(cfg, args[0])
	}
	return nil, fmt.Errorf("no proxy has used the store %s for %s, so it says nothing of any account: "+
		"run status as the proxy's user, with its --config, or its --auth-url and --state-dir or --store", store.Name(cfg), cloudName(cfg))
}

var errNotOnRecord = errors.New("not on record")

func readCloud(ctx context.Context, cfg config.Config, records store.Store, authURL string, args []string) (cloudStatus, error) {
	cfg.Upstream.AuthURL = cmp.Or(cfg.Upstream.AuthURL, authURL)
	accounts, err := auth.OpenAccounts(ctx, records, &cfg)
	if err != nil {
		return cloudStatus{}, err
	}
	status := cloudStatus{authURL: authURL, threshold: accounts.Threshold()}
	if len(args) == 0 {
		status.atRisk, err = accounts.AtRisk(ctx)
		return status, err
	}
	found, err := accounts.Find(ctx, args[0])
	if err == nil && len(found.Names) == 0 {
		err = errNotOnRecord
	}
	status.atRisk = found.AtRisk
	return status, err
}

func printStatusJSON(out io.Writer, clouds []cloudStatus) error {
	type entry struct {
		Cloud     string `json:"cloud"`
		Threshold int    `json:"threshold"`
		lockout.Account
	}
	var entries []entry
	for _, cloud := range clouds {
		for _, account := range cloud.atRisk {
			entries = append(entries, entry{cloud.authURL, cloud.threshold.Failures, account})
		}
	}
	return json.MarshalEncode(jsontext.NewEncoder(out, jsontext.WithIndent("  ")), entries)
}

func printStatus(out io.Writer, storeName string, clouds []cloudStatus, args []string) {
	_, _ = fmt.Fprintln(out, "Store:", storeName)
	for _, cloud := range clouds {
		_, _ = fmt.Fprintf(out, "\nCloud: %s, with %s\n", cloud.authURL, cloud.threshold)
		switch {
		case len(cloud.atRisk) > 0:
			printAccounts(out, cloud.atRisk)
		case len(args) > 0:
			_, _ = fmt.Fprintln(out, redact.Printable(args[0]), "is not at risk in this store.")
		default:
			_, _ = fmt.Fprintln(out, "No account in this store is at risk.")
		}
	}
}

func printAccounts(out io.Writer, accounts []lockout.Account) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	_, _ = fmt.Fprintln(table, "ACCOUNT\tSPENT\tLEFT\tHELD\tCLIENTS THAT SENT A REFUSED PASSWORD")
	for _, account := range accounts {
		lead := fmt.Sprintf("%s\t%d\t%d", redact.Printable(account.Name), account.Spent, account.Left)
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
				client = fmt.Sprintf("%s %q, last at %s", redact.Printable(sender.Address), sender.UserAgent, sender.LastSeen.Local().Format(time.DateTime))
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", lead, held, client)
			lead = "\t\t"
		}
	}
}
