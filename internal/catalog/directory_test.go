package catalog

import (
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) store.Store {
	t.Helper()
	st, err := store.OpenFolder(t.TempDir(), "cloud")
	must(t, err)
	return st
}

func TestReplicasShareEndpointsUntilNoCatalogListsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := newStore(t)
		first := directory(t, st)
		if !first.Learn(services()) || first.Learn(services()) || first.Sync(t.Context()) != nil {
			t.Fatal("a catalog is news exactly once")
		}
		for _, want := range []bool{true, false} {
			other := directory(t, st)
			if err := other.Sync(t.Context()); err != nil {
				t.Fatal(err)
			}
			if _, routed := other.Table().Route("/https_dev_1.nova.test_8774/"); routed != want {
				t.Errorf("routed is %t", routed)
			}
			time.Sleep(endpointLife + time.Hour)
		}
	})
}

// The first release wrote the file, for services(), on the day that the fake clock starts.
func TestAStoredCatalogOfFormat1OpensWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := newStore(t)
		must(t, st.Update(t.Context(), "catalog", "endpoints", func([]byte, time.Time) ([]byte, error) {
			return os.ReadFile("testdata/format1.json")
		}))
		d := directory(t, st)
		must(t, d.Sync(t.Context()))
		for _, path := range []string{"/http_2001:db8::1_8080/v1/AUTH_x", "/v1/AUTH_x"} {
			if got := routed(d.Table(), path); got != "http://[2001:db8::1]:8080/v1/AUTH_x" {
				t.Errorf("%s leads to %q", path, got)
			}
		}
		if len(d.seen) != 7 || d.Learn(services()) {
			t.Errorf("it differs from the catalog that it was made from: %v", d.seen)
		}
	})
}

func TestTheObjectStoreKeepsItsPathWhileItIsListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const older, newer = "object-store public https://older.test/v1/a", "object-store public https://newer.test/v1/a"
		st := newStore(t)
		first, replica := directory(t, st), directory(t, st)
		first.Learn(catalogOf(older))
		must(t, first.Sync(t.Context()))
		first.Learn(catalogOf(older, newer))
		replica.Learn(catalogOf(newer))
		must(t, replica.Sync(t.Context()))
		for _, d := range []*Directory{first, replica} {
			if routed(d.Table(), "/v1/a") != "https://older.test/v1/a" || mapped(d.Table(), "https://newer.test/v1/a") != "/https_newer.test_443/v1/a" {
				t.Errorf("the path went to %v", d.objectStore)
			}
		}

		time.Sleep(endpointLife + time.Hour)
		replica.Learn(catalogOf(newer))
		must(t, replica.Sync(t.Context()))
		if got := routed(replica.Table(), "/v1/a"); got != "https://newer.test/v1/a" {
			t.Errorf("once the older one is gone, the path leads to %q", got)
		}
	})
}

func TestEndpointsInUseAreRoutedHoweverMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var many []string
		for i := range maxEndpoints + 1 {
			many = append(many, fmt.Sprintf("compute public https://n%d.test", i))
		}
		d := directory(t, nil)
		d.Learn(catalogOf(many...))
		d.Learn(catalogOf("image public https://late.test"))
		for _, link := range []string{"https://n0.test", fmt.Sprintf("https://n%d.test", maxEndpoints), "https://late.test"} {
			if routed(d.Table(), mapped(d.Table(), link)) != link+"/" {
				t.Errorf("%s is not routed", link)
			}
		}

		time.Sleep(crowdedLife + time.Hour)
		d.Learn(catalogOf("image public https://late.test"))
		if len(d.seen) != 1 {
			t.Errorf("%d endpoints are kept, want the one in use", len(d.seen))
		}
	})
}
