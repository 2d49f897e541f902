package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/urls"
)

const userDataWarning = `Whatever embeds that file changes with it: if Terraform puts it into user_data,
the next apply replaces the server. In that case give the client a copy of its own.`

func caCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ca URL",
		Short: "Print a CA for a client that trusts only a file of its own",
		Long: `Print a lasting CA for the cloud with this auth URL. Add it to the file that cacert_file,
ca-file or curl --cacert names, and that client works under osproxy exec. The CA can sign only
the URL's host and those of the catalog that earlier runs saw. Its key stays in the state folder.

` + userDataWarning,
		Example: `  osproxy ca https://cloud.example.com:5000/v3 >> cloud-ca.pem`,
		Args:    cobra.ExactArgs(1),
	}
	source := config.Bind(cmd.Flags())
	remove := cmd.Flags().Bool("remove", false, "delete the cloud's CA, so that exec signs with a new one for each run")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := source.LoadWithoutCloud(os.Getenv)
		if err != nil {
			return err
		}
		if cfg, err = cfg.ForCloud(clouds.Cloud{AuthURL: args[0]}); err != nil {
			return err
		}
		keystone, _ := urls.ParseOrigin(cfg.Upstream.AuthURL) // ForCloud has parsed it
		if *remove {
			return removeCloudCAs(cfg.StateDir, keystone)
		}
		hosts, err := rememberedHosts(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		cas, err := pki.CoverHosts(cfg.StateDir, keystone, hosts)
		if err != nil {
			return err
		}
		// The file that this is added to may not end in a line break.
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "\n%s", cas.PEM()); err != nil {
			return err
		}
		cmd.PrintErrf("Add this CA for %s to the client's CA file.\n%s\n", strings.Join(hosts, ", "), userDataWarning)
		return nil
	}
	return cmd
}

// rememberedHosts returns Keystone's host and those of the catalog in the store, if they use TLS.
func rememberedHosts(ctx context.Context, cfg *config.Config) (hosts []string, err error) {
	records, err := store.Open(cfg)
	if err != nil {
		return nil, err
	}
	defer records.Close()
	directory, err := catalog.NewDirectory(cfg.Upstream, records)
	if err != nil {
		return nil, err
	}
	if err := directory.Sync(ctx); err != nil {
		return nil, fmt.Errorf("reading the cloud's catalog: %w", err)
	}
	for origin := range directory.Table().Origins() {
		if origin.Scheme == "https" {
			hosts = append(hosts, origin.Host)
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("only an https:// URL needs a CA")
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

func removeCloudCAs(stateDir string, keystone urls.Origin) error {
	all, err := pki.ReadCloudCAs(stateDir)
	cas := all.Of(keystone)
	if err == nil && len(cas) == 0 {
		return fmt.Errorf("%s has no CA for %s", stateDir, keystone)
	}
	return errors.Join(err, cas.Remove())
}
