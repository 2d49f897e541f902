package auth

import (
	"context"

	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
)

// PolicyOf is superseded by OpenAccounts.
func PolicyOf(cfg *config.Config) config.Lockout { return cfg.Lockout }

// Status is superseded by Accounts.AtRisk.
func Status(ctx context.Context, st store.Store, settings config.Lockout) ([]lockout.Account, error) {
	return (&Accounts{newCloud(st, "").last, st, settings}).AtRisk(ctx)
}

// Find is superseded by Accounts.Find.
func Find(ctx context.Context, st store.Store, settings config.Lockout, account string) (Found, error) {
	return (&Accounts{newCloud(st, "").last, st, settings}).Find(ctx, account)
}
