//go:build e2e

package harness

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/endpoints"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/regions"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/services"
)

// StartFront serves handler under the lab's certificate, and returns https://127.0.0.1:PORT.
func (l *Lab) StartFront(t testing.TB, handler http.Handler) string {
	t.Helper()
	certificate, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
	Check(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// Forward passes requests to a port of the lab. It keeps their Host, so links
// in the answers lead back to the front.
func (l *Lab) Forward(t testing.TB, to Offset) *httputil.ReverseProxy {
	t.Helper()
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "https", l.Address(to) },
		Transport: l.HTTPClient(t).Transport,
		ErrorLog:  log.New(io.Discard, "", 0),
	}
}

// NewRegion adds a region for the length of the test, whose only endpoint is
// the network service at url. Every catalog lists it meanwhile, so url must be
// up first, under the lab's certificate; clients that name a region are not affected.
func (l *Lab) NewRegion(t testing.TB, url string) string {
	t.Helper()
	ctx, keystone, region := context.WithoutCancel(t.Context()), l.Keystone(t), UniqueName("region")
	page, err := services.List(keystone, services.ListOpts{ServiceType: "network"}).AllPages(ctx)
	Check(t, err)
	neutron, err := services.ExtractServices(page)
	Check(t, err)

	Check(t, regions.Create(ctx, keystone, regions.CreateOpts{ID: region}).Err)
	t.Cleanup(func() { Check(t, regions.Delete(ctx, keystone, region).Err) })
	endpoint, err := endpoints.Create(ctx, keystone, endpoints.CreateOpts{
		Name: "neutron", ServiceID: neutron[0].ID, Region: region, Availability: gophercloud.AvailabilityPublic, URL: url,
	}).Extract()
	Check(t, err)
	t.Cleanup(func() { Check(t, endpoints.Delete(ctx, keystone, endpoint.ID).Err) })
	return region
}
