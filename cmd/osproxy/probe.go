package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/transport"
)

func probeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Exit 0 if a running proxy is ready",
		Long: `Ask a running proxy's admin port whether it is ready: a health check for images
with no shell. It finds the port as serve does, and accepts all of serve's flags.`,
		Example: `  osproxy probe
  osproxy probe --admin-listen 127.0.0.1:9090`,
		Args: cobra.NoArgs,
	}
	source := config.Bind(cmd.Flags())
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := source.LoadAdminListen(os.Getenv)
		if err != nil {
			return err
		}
		return probe(cfg.AdminListen)
	}
	return cmd
}

func probe(adminListen string) error {
	if adminListen == config.AdminOff {
		return errors.New("admin_listen is off, so there is no port to probe")
	}
	client := http.Client{Transport: transport.New(transport.Options{Direct: true, SingleUse: true}), Timeout: 3 * time.Second}
	response, err := client.Get("http://" + config.Dialable(adminListen) + "/readyz")
	if err != nil {
		return fmt.Errorf("not ready: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("not ready: %s answered with status %d", response.Request.URL, response.StatusCode)
	}
	return nil
}
