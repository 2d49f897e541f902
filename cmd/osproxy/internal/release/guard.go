package release

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/internal/urls"
)

const helloTime = 10 * time.Second

// guard is the proxy that the password goes through. It never goes to Keystone directly.
type guard struct {
	name, root string
	client     http.Client
	close      func()
}

// findGuard prefers the running proxy that a client in this shell would reach.
func findGuard(ctx context.Context, o Options, cloud clouds.Cloud, account keystone.Spelling) (guard, error) {
	if !o.Local {
		if running, found := runningGuard(ctx, cloud); found {
			return running, nil
		}
	}
	cfg, err := o.Load()
	if err != nil {
		return guard{}, err
	}
	if err := cfg.CheckCredentials(cloud, o.NamedUpstream); err != nil {
		return guard{}, err
	}
	return localGuard(ctx, cfg, account)
}

// runningGuard sends an empty login, which counts against nobody if it reaches Keystone itself.
func runningGuard(ctx context.Context, cloud clouds.Cloud) (guard, bool) {
	root, err := urls.KeystoneRoot(cloud.AuthURL)
	if err != nil {
		return guard{}, false
	}
	trust, err := pki.UpstreamTLS(config.Upstream{CAFile: cloud.CACert, CertFile: cloud.Cert, KeyFile: cloud.Key})
	if err != nil {
		return guard{}, false
	}
	connections := transport.New(transport.Options{TLS: trust})
	running := guard{"the proxy for " + root, root, newClient(connections), connections.Close}
	ctx, cancel := context.WithTimeout(ctx, helloTime)
	defer cancel()
	service := running.identity("v3", auth.ReleaseHello)
	answer, _ := service.Post(ctx, service.ServiceURL("auth", "tokens"), struct{}{}, nil, nil) // the header decides, whatever the status
	return running, answer != nil && answer.Header.Get(auth.ReleaseHeader) == auth.ReleaseHello
}

// localGuard starts a private proxy on the store.
func localGuard(ctx context.Context, cfg *config.Config, account keystone.Spelling) (guard, error) {
	records, err := store.Open(cfg)
	if err != nil {
		return guard{}, err
	}
	defer records.Close()
	accounts, err := auth.OpenAccounts(ctx, records, cfg)
	if err != nil {
		return guard{}, err
	}
	if err := accounts.ForgetGuesses(ctx, account); err != nil {
		return guard{}, err
	}
	srv, err := server.StartPrivate(*cfg)
	if err != nil {
		return guard{}, err
	}
	client := newClient(transport.New(transport.Options{Direct: true, SingleUse: true}))
	stop := func() { _ = srv.Shutdown(ctx) } // the login's answer is stored by then
	return guard{store.Name(cfg), strings.TrimSuffix(srv.AuthURL(), "/v3"), client, stop}, nil
}

// identity is Keystone's API behind the guard. It neither logs in again nor retries, so each call is sent once.
func (g guard) identity(version, release string) *gophercloud.ServiceClient {
	return &gophercloud.ServiceClient{
		ProviderClient: &gophercloud.ProviderClient{HTTPClient: g.client},
		Endpoint:       g.root + "/" + version + "/",
		MoreHeaders:    map[string]string{auth.ReleaseHeader: release, "User-Agent": "osproxy release"},
	}
}

func newClient(via http.RoundTripper) http.Client {
	return http.Client{Transport: via, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}
