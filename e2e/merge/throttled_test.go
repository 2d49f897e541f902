//go:build e2e

package merge_test

import (
	"context"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/endpoints"
	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/e2e/harness"
)

const perSecond, burst = 5, 5

// throttledRegion is the lab's services behind one limit, which refuses past five requests a second.
type throttledRegion struct {
	name    string
	refused atomic.Int64
}

// newThrottledRegion has Neutron, and the services of the given lab ports. Its 429s have retryAfter, if that is not nil.
func newThrottledRegion(t testing.TB, lab *harness.Lab, retryAfter []string, others ...harness.Offset) *throttledRegion {
	t.Helper()
	region, bucket := new(throttledRegion), rate.NewLimiter(perSecond, burst)
	startFront := func(service *httputil.ReverseProxy) string {
		return lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if bucket.Allow() {
				service.ServeHTTP(w, r)
				return
			}
			region.refused.Add(1)
			w.Header()["Retry-After"] = retryAfter
			w.WriteHeader(http.StatusTooManyRequests)
		}))
	}
	region.name = lab.NewRegion(t, startFront(lab.Forward(t, harness.Neutron)))
	for _, port := range others {
		copyEndpoints(t, lab, region.name, "https://"+lab.Address(port), startFront(lab.Forward(t, port)))
	}
	return region
}

// copyEndpoints gives a region the endpoints that RegionOne has at an origin, Keystone's aside, at another origin.
func copyEndpoints(t testing.TB, lab *harness.Lab, region, from, to string) {
	t.Helper()
	ctx, keystone := context.WithoutCancel(t.Context()), lab.Keystone(t)
	page, err := endpoints.List(keystone, endpoints.ListOpts{RegionID: "RegionOne", Availability: gophercloud.AvailabilityPublic}).AllPages(ctx)
	harness.Check(t, err)
	all, err := endpoints.ExtractEndpoints(page)
	harness.Check(t, err)
	for _, original := range all {
		path, found := strings.CutPrefix(original.URL, from)
		if !found || strings.HasPrefix(path, "/identity") {
			continue
		}
		made, err := endpoints.Create(ctx, keystone, endpoints.CreateOpts{
			Name: region, ServiceID: original.ServiceID, Region: region, Availability: gophercloud.AvailabilityPublic, URL: to + path,
		}).Extract()
		harness.Check(t, err)
		t.Cleanup(func() { harness.Check(t, endpoints.Delete(ctx, keystone, made.ID).Err) })
	}
}
