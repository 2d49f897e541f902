package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/osproxy/osproxy/internal/core/config"
)

const probesAtOnce = 16

// checkCatalog probes every endpoint that the proxy would route, with no token.
func checkCatalog(ctx context.Context, r *report, client *http.Client, cfg *config.Config, token string) {
	// From Keystone itself: the proxy's catalog names only the proxy.
	result := get(ctx, client, cfg.Upstream.AuthURL+"/v3/auth/catalog", token)
	var catalog tokens.ServiceCatalog
	if result.verdict == failed {
		r.add("catalog", result.finding)
		return
	}
	if json.Unmarshal(result.body, &catalog) != nil || len(catalog.Entries) == 0 {
		r.add("catalog", finding{failed, fmt.Sprintf("Keystone lists no service (status %d)", result.status), "name a project on which the user has a role: OS_PROJECT_NAME"})
		return
	}

	type probe struct {
		subject string
		finding
	}
	var probes []*probe
	var group errgroup.Group
	group.SetLimit(probesAtOnce)
	for _, service := range catalog.Entries {
		if slices.Contains(cfg.Upstream.Bypass, strings.ToLower(service.Type)) || slices.Contains(cfg.Upstream.Bypass, strings.ToLower(service.Name)) {
			probes = append(probes, &probe{service.Type, finding{verdict: skipped, detail: "in upstream.bypass"}})
			continue
		}
		for _, endpoint := range service.Endpoints {
			if !slices.Contains(cfg.Upstream.Interfaces, endpoint.Interface) {
				continue
			}
			p := &probe{subject: service.Type + " " + endpoint.Interface + " " + endpoint.Region}
			probes = append(probes, p)
			group.Go(func() error {
				p.finding = checkEndpoint(ctx, client, endpoint, cfg.Upstream.Interfaces)
				return nil
			})
		}
	}
	_ = group.Wait() // no probe returns an error
	for _, p := range probes {
		r.add(p.subject, p.finding)
	}
}

func checkEndpoint(ctx context.Context, client *http.Client, endpoint tokens.Endpoint, interfaces []string) finding {
	if !strings.HasPrefix(strings.ToLower(endpoint.URL), "http") {
		return finding{verdict: skipped, detail: endpoint.URL + " is not HTTP"}
	}
	result := get(ctx, client, endpoint.URL, "").finding
	// Most people cannot reach the other interfaces, and need not.
	if result.verdict == failed && endpoint.Interface != "public" && slices.Contains(interfaces, "public") {
		result.verdict = warned
	}
	return result
}
