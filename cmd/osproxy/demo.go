package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See the proxy at work on a built-in cloud",
		Long: `Run the proxy in front of a built-in cloud for a few seconds, and compare a stale
password, a burst of requests, reads that can be merged and a rotated Secret, with
and without it. It needs no cloud, reads none of your settings, and leaves nothing behind.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			err := demo.Run(ctx, cmd.OutOrStdout())
			if ctx.Err() != nil {
				return exitStatus(130)
			}
			return err
		},
	}
}
