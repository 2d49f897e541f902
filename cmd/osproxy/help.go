package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
)

// shownSettings are the settings' flags that a command's help lists. The others are
// accepted too, so that one set of flags can be given to every command. serve lists all.
var shownSettings = map[string]string{
	"exec": "config auth-url upstream-ca admin-listen state-dir store store-password-file rate burst max-wait merge " +
		"lockout-threshold follow fix mode log-level log-format access-log",
	"doctor":  "config auth-url upstream-ca tls-cert tls-key state-dir store store-password-file lockout-threshold",
	"release": "config auth-url upstream-ca state-dir store store-password-file lockout-threshold",
	"status":  "config auth-url state-dir store store-password-file",
	"forget":  "config auth-url state-dir store store-password-file",
	"env":     "config listen public-url tls-off state-dir",
	"trust":   "config state-dir",
	"ca":      "config state-dir store store-password-file",
	"probe":   "config admin-listen",
}

func hideUnusedSettings(root *cobra.Command) {
	settings := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.Bind(settings)
	for _, cmd := range root.Commands() {
		shown, isListed := shownSettings[cmd.Name()]
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if isListed && settings.Lookup(flag.Name) != nil {
				flag.Hidden = !slices.Contains(strings.Fields(shown), flag.Name)
			}
		})
	}
}

// refuseUnknownCommand guesses what was meant. It repeats no further argument, since one may be a secret.
func refuseUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	name := redact.Quote(args[0])
	_, notInstalled := exec.LookPath(args[0])
	if similar := root.SuggestionsFor(args[0]); notInstalled != nil && len(similar) > 0 {
		return fmt.Errorf("unknown command %s for osproxy: did you mean %s?", name, strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %s for osproxy: to run a program behind the proxy, put `osproxy exec --` before it", name)
}
