package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/exports"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
)

func envCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the settings that point a client at the proxy",
		Long: `Print the settings that point a client at a proxy that runs with the same flags
or config file. No secret is printed.

For a team's gateway, give its URL and the fingerprint in its log: env then
fetches the gateway's CA, and keeps it in the state folder.`,
		Example: `  eval "$(osproxy env)"
  osproxy env --format fish | source
  osproxy env --format powershell | Out-String | Invoke-Expression
  OS_CLOUD=prod osproxy env --format clouds.yaml
  eval "$(osproxy env --public-url https://osproxy.example.com:5443 --ca-fingerprint sha256:HEX)"
  osproxy env --format cloud.conf --public-url https://osproxy.example.com --cacert /etc/ssl/osproxy.pem`,
		Args: cobra.NoArgs,
	}
	format := cmd.Flags().String("format", "sh", "`name` of the output: "+strings.Join(exports.Formats(), ", "))
	caFile := cmd.Flags().String("cacert", "", "the CA `file` as the client sees it; empty for none (default: the proxy's bundle)")
	fingerprint := cmd.Flags().String("ca-fingerprint", "", "fetch the proxy's CA, which must have this SHA-256 `digest`")
	cmd.MarkFlagsMutuallyExclusive("cacert", "ca-fingerprint")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(exports.Formats(), cobra.ShellCompDirectiveNoFileComp))
	source := config.Bind(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := source.LoadWithoutCloud(os.Getenv)
		if err != nil {
			return err
		}
		target := exports.Target{AuthURL: cfg.ExportedURL(cfg.ClientURL(config.Dialable(cfg.Listen)), os.Getenv)}
		switch {
		case cmd.Flags().Changed("cacert"):
			target.CAFile = *caFile
		case cmd.Flags().Changed("ca-fingerprint"):
			target.CAFile, err = exports.FetchBundle(cmd.Context(), target.AuthURL, *fingerprint, cfg.StateDir)
			if err != nil {
				return fmt.Errorf("--ca-fingerprint: %w", err)
			}
		case !cfg.TLS.Off:
			target.CAFile = cmp.Or(cfg.TLS.BundleFile, pki.BundleFile(cfg.StateDir))
			if _, err := os.Stat(target.CAFile); err != nil {
				_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "osproxy: warning: %s does not exist until `osproxy serve` has run; for a proxy elsewhere, pass --ca-fingerprint or --cacert\n", target.CAFile)
			}
		}
		text, err := target.Render(*format)
		if err != nil {
			return err
		}
		if os.Getenv("OS_CLOUD") != "" && strings.Contains(text, "OS_AUTH_URL") {
			_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "osproxy: warning: with OS_CLOUD set, Terraform and openstacksdk ignore OS_AUTH_URL: use --format clouds.yaml, or `osproxy exec`")
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}
