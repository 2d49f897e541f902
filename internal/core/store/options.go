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

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/textfile"
)

// clientOptions reads the settings and their files afresh, so that a new
// connection follows a changed password or CA.
func clientOptions(cfg *config.Config) (valkey.ClientOption, error) {
	options, err := parseURL(cfg.Store)
	if err != nil {
		return options, err
	}
	if cfg.StorePasswordFile != "" {
		text, err := textfile.Read(cfg.StorePasswordFile)
		if err != nil {
			return options, named("store_password_file", err)
		}
		options.Password = strings.TrimSpace(string(text))
		if options.Password == "" || strings.Contains(options.Password, "\n") {
			return options, fmt.Errorf("store_password_file: %s must hold the password alone, on one line", cfg.StorePasswordFile)
		}
	}
	if cfg.StoreCAFile != "" {
		if options.TLSConfig == nil {
			return options, errors.New("store_ca_file is set, but store does not use TLS: write rediss://")
		}
		text, err := textfile.Read(cfg.StoreCAFile)
		if err != nil {
			return options, named("store_ca_file", err)
		}
		options.TLSConfig.RootCAs = x509.NewCertPool()
		if !options.TLSConfig.RootCAs.AppendCertsFromPEM(text) {
			return options, fmt.Errorf("store_ca_file: %s holds no PEM certificate", cfg.StoreCAFile)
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
