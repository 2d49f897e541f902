package server

import (
	"log/slog"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
)

// StartPrivate starts a proxy that guards a command's own login, on the store that cfg names.
func StartPrivate(cfg config.Config) (*Server, error) {
	cfg.Listen, cfg.AdminListen, cfg.PublicURL, cfg.TrustedProxies = "127.0.0.1:0", config.AdminOff, "", nil
	cfg.TLS, cfg.Mode, cfg.Log.Access = config.TLS{Off: true, BundleFile: pki.NoBundle}, config.Enforce, false
	cfg.Private = true
	return Start(Options{Config: &cfg, Log: slog.New(slog.DiscardHandler)})
}
