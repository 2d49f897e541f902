// Package doctor checks a config against the real cloud, and names the fix for each failure.
package doctor

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/transport"
)

const timeout = 10 * time.Second

// Options describes one examination.
type Options struct {
	Load   func() (*config.Config, error)
	Getenv func(string) string
	// NamedUpstream is true if --auth-url was given.
	NamedUpstream bool
	// Offline opens no connection, and writes nothing.
	Offline bool
	Out     io.Writer
}

// Run prints a line for each check, and reports whether none failed.
func Run(ctx context.Context, o Options) bool {
	r := &report{out: o.Out}
	examine(ctx, o, r)
	return r.failures == 0
}

func examine(ctx context.Context, o Options, r *report) {
	cfg, err := o.Load()
	if err != nil {
		r.add("config", failure(err))
		return
	}
	r.add("config", success(fmt.Sprintf("%s behind %s", cfg.Upstream.AuthURL, cfg.Listen)))
	for _, warning := range cfg.Warnings() {
		r.add("config", finding{verdict: warned, detail: warning})
	}
	if description, expiry, err := pki.Check(cfg); err != nil {
		r.add("listener", failure(err))
	} else {
		r.add("listener", expiring(description, expiry))
	}
	upstreamTLS, err := pki.UpstreamTLS(cfg.Upstream)
	if err != nil {
		r.add("upstream", failure(err))
		return
	}
	r.add("upstream", describeTrust(cfg.Upstream, upstreamTLS))
	if o.Offline {
		return
	}

	direct := &http.Client{
		Transport:     transport.New(transport.Options{TLS: upstreamTLS, Pin: pki.PinsFor(cfg).Apply, SingleUse: true}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}
	storeWorks := r.add("store", checkStore(ctx, cfg))
	if !r.add("keystone", checkKeystone(ctx, direct, cfg.Upstream.AuthURL)) || !storeWorks {
		return
	}
	token, result := login(ctx, cfg, o)
	if r.add("login", result) {
		checkCatalog(ctx, r, direct, cfg, token)
	}
}

func describeTrust(upstream config.Upstream, settings *tls.Config) finding {
	detail := "trusts the system's roots"
	if upstream.CAFile != "" {
		detail += " and " + sourceName(upstream.CAFile)
	}
	if settings.GetClientCertificate == nil {
		return success(detail)
	}
	pair, err := settings.GetClientCertificate(nil)
	if err != nil {
		return failure(err)
	}
	return expiring(detail+"; presents "+sourceName(upstream.CertFile), pair.Leaf.NotAfter)
}

// sourceName keeps PEM text, which may contain a key, out of the report.
func sourceName(source string) string {
	if strings.Contains(source, "-----BEGIN") {
		return "the given PEM text"
	}
	return source
}

func checkStore(ctx context.Context, cfg *config.Config) finding {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	records, err := store.Open(cfg)
	if err != nil {
		return failure(err)
	}
	defer records.Close()
	health, err := records.Health(ctx)
	switch {
	case err != nil:
		return finding{failed, err.Error(), "check --state-dir or --store: without a store, password logins get 503"}
	case health.Warning != "":
		return finding{verdict: warned, detail: store.Name(cfg) + ": " + health.Warning}
	}
	return success(store.Name(cfg))
}
