package proxy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

// BenchmarkToken passes a token with a 50 KB catalog, and beside it as many bytes that are not read.
func BenchmarkToken(b *testing.B) {
	r := newRig(b, func(c *config.Config) {
		c.Log.Access = false
		c.Limits.Rate = config.Rate{Count: 1_000_000, Window: time.Second}
	})
	const endpoint = `{"id": "%032[1]d", "interface": "public", "region_id": "RegionOne", "url": "%[2]s/service%[1]d/v1", "region": "RegionOne"}`
	var services []string
	for i := range 100 {
		one := fmt.Sprintf(endpoint, i, r.cloud.URL())
		services = append(services, fmt.Sprintf(`{"endpoints": [%[1]s, %[1]s, %[1]s], "type": "service%[2]d"}`, one, i))
	}
	token := []byte(`{"token": {"user": {"id": "u", "name": "bob"}, "catalog": [` + strings.Join(services, ", ") + `]}}`)
	serve := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", fmt.Sprint(len(token)))
		_, _ = w.Write(token)
	}
	for _, service := range []string{"identity", "object-store"} {
		_, base := r.mount(service, "/v3", serve)
		b.Run(service, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w := httptest.NewRecorder()
				w.Body = nil
				r.proxy.ServeHTTP(w, httptest.NewRequest(http.MethodGet, base+"/auth/tokens", nil))
				if w.Code != http.StatusOK {
					b.Fatal(w.Code)
				}
			}
		})
	}
}
