package catalog

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/maypok86/otter/v2"

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
)

const (
	formatVersion = 1
	maxEndpoints  = 4096
	maxCatalogs   = 10_000
	// An endpoint that no catalog has listed for this long is no longer dialled.
	endpointLife = 30 * 24 * time.Hour
	// Sightings are stored no oftener than this.
	sightingGrain = 24 * time.Hour
)

// Directory collects the endpoints of every catalog seen. It shares them
// through the store, since a temporary URL has no token to find them by.
type Directory struct {
	store    store.Store
	keystone Endpoint
	table    atomic.Pointer[Table]
	seed     maphash.Seed
	read     *otter.Cache[uint64, time.Time]

	mu       sync.Mutex
	upstream config.Upstream
	seen     map[Endpoint]time.Time
}

type storedCatalog struct {
	Version   int        `json:"version"`
	Sightings []sighting `json:"endpoints"`
}

type sighting struct {
	Endpoint `json:",inline"`
	Seen     time.Time `json:"seen"`
}

// NewDirectory starts with the configured Keystone alone.
func NewDirectory(upstream config.Upstream, st store.Store) (*Directory, error) {
	origin, root, ok := splitURL(upstream.AuthURL)
	if !ok {
		return nil, fmt.Errorf("the auth URL %q has no usable host", upstream.AuthURL)
	}
	keystone := Endpoint{Type: Identity, Name: "keystone", Origin: origin.ID(), Root: root, Version: "/v3"}
	d := &Directory{store: st, keystone: keystone, seen: map[Endpoint]time.Time{},
		seed: maphash.MakeSeed(), read: otter.Must(&otter.Options[uint64, time.Time]{MaximumSize: maxCatalogs})}
	d.Configure(upstream)
	return d, nil
}

// Table returns the current table.
func (d *Directory) Table() *Table { return d.table.Load() }

// Configure applies the interfaces, allowed hosts and bypassed services.
func (d *Directory) Configure(upstream config.Upstream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.upstream = upstream
	d.rebuild()
}

// Learn adds a catalog that Keystone gave, and reports whether there is news to Sync.
func (d *Directory) Learn(catalog []byte) bool {
	// Every login brings one, and it is nearly always one that has been read before.
	now, sum := time.Now(), maphash.Bytes(d.seed, catalog)
	if at, read := d.read.GetIfPresent(sum); read && now.Sub(at) < time.Hour {
		return false
	}
	defer d.read.Set(sum, now)
	var services []Service
	_ = json.Unmarshal(catalog, &services) // what cannot be read is not routed
	var sightings []sighting
	for _, endpoint := range endpointsOf(services) {
		sightings = append(sightings, sighting{endpoint, now})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.add(sightings)
}

// Sync merges what this process knows with what the store does, both ways.
func (d *Directory) Sync(ctx context.Context) error {
	return d.store.Update(ctx, "catalog", "endpoints", func(old []byte, _ time.Time) ([]byte, error) {
		var stored storedCatalog
		if old != nil {
			if err := json.Unmarshal(old, &stored); err != nil || stored.Version != formatVersion {
				return nil, fmt.Errorf("not a catalog of format %d", formatVersion)
			}
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.add(stored.Sightings)
		if len(d.seen) == 0 {
			return nil, nil
		}
		merged := storedCatalog{Version: formatVersion}
		for _, endpoint := range d.sorted() {
			merged.Sightings = append(merged.Sightings, sighting{endpoint, d.seen[endpoint]})
		}
		return json.Marshal(merged)
	})
}

func (d *Directory) add(sightings []sighting) (changed bool) {
	for endpoint, seen := range d.seen {
		if time.Since(seen) > endpointLife {
			delete(d.seen, endpoint)
			changed = true
		}
	}
	for _, s := range sightings {
		day := s.Seen.UTC().Truncate(sightingGrain)
		before, known := d.seen[s.Endpoint]
		if day.After(before) && time.Since(day) <= endpointLife && (known || len(d.seen) < maxEndpoints) {
			d.seen[s.Endpoint], changed = day, true
		}
	}
	if changed {
		d.rebuild()
	}
	return changed
}

func (d *Directory) rebuild() { d.table.Store(newTable(d.upstream, d.keystone, d.sorted())) }

// sorted puts the latest first, so that a service that took over a URL wins it.
func (d *Directory) sorted() []Endpoint {
	return slices.SortedFunc(maps.Keys(d.seen), func(a, b Endpoint) int {
		return cmp.Or(d.seen[b].Compare(d.seen[a]), slices.Compare(
			[]string{a.Type, a.Name, a.Interface, a.Origin, a.Root, a.Version},
			[]string{b.Type, b.Name, b.Interface, b.Origin, b.Root, b.Version}))
	})
}
