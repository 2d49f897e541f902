package store

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/textfile"
)

// watchOptions follows the password and CA files, so that they can be rotated with no restart.
func watchOptions(cfg *config.Config) (*textfile.Watched[valkey.ClientOption], error) {
	return textfile.Watch(func(files []textfile.File) (*valkey.ClientOption, error) {
		options, err := clientOptions(cfg.Store, files[0], files[1])
		return &options, err
	}, cfg.StorePasswordFile, cfg.StoreCAFile)
}

func clientOptions(address string, password, ca textfile.File) (valkey.ClientOption, error) {
	options, err := parseURL(address)
	if err != nil {
		return options, err
	}
	if password.Path != "" {
		options.Password = strings.TrimSpace(password.Text)
		if options.Password == "" || strings.Contains(options.Password, "\n") {
			return options, fmt.Errorf("store_password_file: %s must have the password alone, on one line", password.Path)
		}
	}
	if ca.Path != "" {
		if options.TLSConfig == nil {
			return options, errors.New("store_ca_file is set, but store does not use TLS: write rediss://")
		}
		options.TLSConfig.RootCAs = x509.NewCertPool()
		if !options.TLSConfig.RootCAs.AppendCertsFromPEM([]byte(ca.Text)) {
			return options, fmt.Errorf("store_ca_file: %s has no PEM certificate", ca.Path)
		}
	}

	options.DisableCache = true
	options.DisableRetry = true    // a write whose answer is lost may have happened
	options.PipelineMultiplex = -1 // one connection to each server
	options.RingScaleEachConn = 8
	options.ReadBufferEachConn, options.WriteBufferEachConn = 16<<10, 16<<10
	options.Dialer.Timeout, options.ConnWriteTimeout = answerTimeout, answerTimeout

	options.Sentinel.Dialer, options.Sentinel.TLSConfig = options.Dialer, options.TLSConfig
	options.Sentinel.Username, options.Sentinel.Password = options.Username, options.Password
	options.Sentinel.TopologyRefreshInterval = 5 * time.Second // in case a failover's notice is lost
	return options, nil
}

// parseURL never quotes the URL in an error, as any part of a malformed one may be a password.
func parseURL(raw string) (valkey.ClientOption, error) {
	options, err := valkey.ParseURL(raw)
	address, _ := url.Parse(raw)
	if err != nil || address.Hostname() == "" || address.Fragment != "" {
		return options, errors.New("store must look like redis://[user@]host[:port][/database], or rediss:// for TLS")
	}
	// The library would ignore a misspelt option, and has one that skips certificate checks.
	known := []string{"addr", "master_set", "db", "client_name", "protocol"}
	query, err := url.ParseQuery(address.RawQuery)
	valid := err == nil
	for name := range query {
		valid = valid && slices.Contains(known, name)
	}
	if !valid {
		return options, fmt.Errorf("store has an unknown option: it takes %s, joined by &", strings.Join(known, ", "))
	}
	return options, nil
}
