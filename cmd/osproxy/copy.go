package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/internal/textfile"
)

// copyCommand lets an init container hand the program to another container: the image has no cp.
func copyCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "copy PATH",
		Short:  "Write a copy of this program",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			program, err := os.ReadFile(self)
			if err != nil {
				return err
			}
			return textfile.Write(args[0], program, 0o755)
		},
	}
}
