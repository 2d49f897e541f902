package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
)

const checksAtOnce = 16

// checkCatalog tries every endpoint that the proxy would route, and the services that the settings name.
func checkCatalog(ctx context.Context, r *report, client *http.Client, cfg *config.Config, token string) {
	services, err := listServices(ctx, client, cfg.Upstream.AuthURL, token)
	if len(services) == 0 {
		err = cmp.Or(err, errors.New("it is empty"))
		r.add("catalog", finding{failed, "Keystone lists no service: " + err.Error(), "name a project on which the user has a role: OS_PROJECT_NAME"})
		return
	}
	for _, named := range cfg.ServiceNames() {
		if !slices.ContainsFunc(services, func(service tokens.CatalogEntry) bool { return isService(service, named.Name) }) {
			r.add("catalog", finding{warned, fmt.Sprintf("%s names the service %q, which the catalog lacks", named.Setting, named.Name),
				"write a type or a name that `openstack catalog list` shows"})
		}
	}

	type check struct {
		subject string
		finding
	}
	var checks []*check
	var group errgroup.Group
	group.SetLimit(checksAtOnce)
	for _, service := range services {
		if slices.ContainsFunc(cfg.Upstream.Bypass, func(name string) bool { return isService(service, name) }) {
			checks = append(checks, &check{service.Type, finding{verdict: skipped, detail: "in upstream.bypass"}})
			continue
		}
		for _, endpoint := range service.Endpoints {
			if !slices.Contains(cfg.Upstream.Interfaces, endpoint.Interface) {
				continue
			}
			c := &check{subject: service.Type + " " + endpoint.Interface + " " + endpoint.Region}
			checks = append(checks, c)
			group.Go(func() error {
				c.finding = checkEndpoint(ctx, client, endpoint, cfg.Upstream.Interfaces)
				return nil
			})
		}
	}
	_ = group.Wait() // no check returns an error
	for _, c := range checks {
		r.add(c.subject, c.finding)
	}
}

// listServices asks Keystone itself, as the proxy's catalog names only the proxy.
func listServices(ctx context.Context, client *http.Client, root, token string) ([]tokens.CatalogEntry, error) {
	keystone := gophercloud.ProviderClient{HTTPClient: *client, TokenID: token}
	var answer tokens.ServiceCatalog
	_, err := keystone.Request(ctx, http.MethodGet, root+"/v3/auth/catalog", &gophercloud.RequestOpts{JSONResponse: &answer})
	if refusal, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		err = fmt.Errorf("status %d", refusal.Actual) // Its body might repeat the token.
	}
	return answer.Entries, err
}

func isService(service tokens.CatalogEntry, name string) bool {
	return (&catalog.Endpoint{Type: service.Type, Name: service.Name}).Is(name)
}

func checkEndpoint(ctx context.Context, client *http.Client, endpoint tokens.Endpoint, interfaces []string) finding {
	if !strings.HasPrefix(strings.ToLower(endpoint.URL), "http") {
		return finding{verdict: skipped, detail: endpoint.URL + " is not HTTP"}
	}
	result, _, _ := reach(ctx, client, endpoint.URL)
	// Most people cannot reach the other interfaces, and need not.
	if result.verdict == failed && endpoint.Interface != "public" && slices.Contains(interfaces, "public") {
		result.verdict = warned
	}
	return result
}
