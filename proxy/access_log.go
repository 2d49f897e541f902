package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/redact"
)

// maxLoggedText cuts the names that a client gives itself.
const maxLoggedText = 256

func logAccess(log *slog.Logger, f Finished, took time.Duration) {
	identity := cmp.Or(f.Trace.LoggedIn.Load(), f.Identity)
	user := identity.User.String()
	if account := f.Trace.Account.Load(); user == "" && account != nil {
		user = *account
	}
	log.LogAttrs(context.Background(), slog.LevelInfo, "request",
		foreignText("method", f.Method),
		slog.String("path", redact.Printable(loggedPath(f.Path))),
		slog.Int("status", f.Status),
		slog.Float64("duration", took.Seconds()),
		slog.Float64("wait", f.Trace.Waited().Seconds()),
		slog.String("rule", f.Rule()),
		slog.Bool("merged", f.Trace.Merged.Load()),
		foreignText("user", user),
		foreignText("project", identity.Project.String()),
		foreignText("service", f.Service()),
		slog.String("address", f.Address),
		foreignText("user_agent", f.UserAgent),
		foreignText("request_id", f.RequestID()),
		foreignText("traceparent", f.Request.Header.Get("Traceparent")),
	)
}

// foreignText is a client's or the cloud's. JSON alone would leave DEL, C1 and the controls of direction as they are.
func foreignText(key, text string) slog.Attr {
	return slog.String(key, redact.Printable(text[:min(len(text), maxLoggedText)]))
}

// loggedPath cuts a path where a token may follow, as one does in v2.0. The
// query, which may contain a signature, is never logged.
func loggedPath(path string) string {
	plain, _ := url.PathUnescape(path) // net/http has checked the escapes
	if before, after, _ := strings.Cut(strings.ToLower(plain), "tokens/"); after != "" {
		return before + "tokens/..."
	}
	return path
}
