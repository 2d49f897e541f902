package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/osproxy/osproxy/internal/config"
)

// completeSettings tells the shell what the settings' flags take, in every command that has them.
func completeSettings(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			// Either call fails only for a flag that is missing or has its completion already.
			if choices := config.Choices(flag.Name); choices != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
			} else if flag.Value.Type() == "folder" {
				_ = cmd.MarkFlagDirname(flag.Name)
			}
		})
	}
}
