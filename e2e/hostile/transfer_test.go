//go:build e2e

package hostile_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

func TestAGibibyteEachWayTakesNoMemory(t *testing.T) {
	const size = 1 << 30
	s := newStage(t)
	swift := s.mount(t, "object-store", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.Copy(w, rig.Object(size))
			return
		}
		sum, _ := rig.Checksum(r.Body) // a cut shows in the sum
		_, _ = io.WriteString(w, sum)
	})
	s.run(t, flat, func() {
		// Up on HTTP/2, where the proxy itself grants the window, and down on HTTP/1.1.
		want, _ := rig.Checksum(rig.Object(size))
		if got := s.clients[1].Do(s.request(t, http.MethodPut, swift+"/images/disk", rig.Object(size))); got.Body != want {
			t.Errorf("the upload got %d %s, want %s", got.Status, got.Body, want)
		}
		harness.Check(t, download(s.clients[0], s.request(t, http.MethodGet, swift+"/images/disk", nil), rig.Object(size)))
	})
}
