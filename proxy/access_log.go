package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"strings"
	"time"
)

// maxLoggedText cuts the names that a client gives itself.
const maxLoggedText = 256

func logAccess(log *slog.Logger, f Finished, took time.Duration) {
	identity := cmp.Or(f.Trace.LoggedIn.Load(), f.Identity)
	user := identity.User.String()
	if account := f.Trace.Account.Load(); user == "" && account != nil {
		user = shortened(*account)
	}
	log.LogAttrs(context.Background(), slog.LevelInfo, "request",
		slog.String("method", f.Method),
		slog.String("path", loggedPath(f.Path)),
		slog.Int("status", f.Status),
		slog.Float64("duration", took.Seconds()),
		slog.Float64("wait", f.Trace.Held.Total().Seconds()),
		slog.String("rule", f.Rule()),
		slog.Bool("merged", f.Trace.Merged.Load()),
		slog.String("user", user),
		slog.String("project", identity.Project.String()),
		slog.String("service", f.Service()),
		slog.String("address", f.Address),
		slog.String("user_agent", shortened(f.UserAgent)),
		slog.String("request_id", f.RequestID()),
		slog.String("traceparent", f.Request.Header.Get("Traceparent")),
	)
}

func shortened(text string) string { return text[:min(len(text), maxLoggedText)] }

// loggedPath cuts a path where a token may follow, as one does in v2.0. The
// query, which may hold a signature, is never logged.
func loggedPath(path string) string {
	plain, _ := url.PathUnescape(path) // net/http has checked the escapes
	if before, after, _ := strings.Cut(strings.ToLower(plain), "tokens/"); after != "" {
		return before + "tokens/..."
	}
	return path
}
