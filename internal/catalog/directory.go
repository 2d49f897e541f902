package catalog

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
)

const (
	formatVersion = 1
	maxCatalogs   = 10_000
	// A catalog that comes again within this time is not read again.
	rereadAfter = time.Hour
	// An endpoint that no catalog has listed for this long is no longer dialled.
	endpointLife = 30 * 24 * time.Hour
	// Sightings are stored no oftener than this.
	sightingGrain = 24 * time.Hour
	// Beyond maxEndpoints, those that no catalog has listed for crowdedLife are forgotten
	// early. One that is in use never is: its URLs would lead clients past the proxy.
	maxEndpoints = 4096
	crowdedLife  = 2 * sightingGrain
)

// Directory collects the endpoints of every catalog seen. It shares them
// through the store, since a temporary URL has no token to find them by.
type Directory struct {
	store    store.Store
	keystone Endpoint
	table    atomic.Pointer[Table]
	seed     maphash.Seed
	readAt   cache.Cache[uint64, time.Time] // by a catalog's Sum

	mu       sync.Mutex
	upstream config.Upstream
	seen     map[Endpoint]time.Time
	// objectStore is served at its own path. It stays so when another appears,
	// since the URLs that were handed out must still lead to it.
	objectStore *Endpoint
}

type storedCatalog struct {
	Version     int        `json:"version"`
	Sightings   []sighting `json:"endpoints"`
	ObjectStore *Endpoint  `json:"object_store,omitzero"`
}

type sighting struct {
	Endpoint
	Seen time.Time `json:"seen"`
}

// NewDirectory starts with the configured Keystone alone.
func NewDirectory(upstream config.Upstream, st store.Store) (*Directory, error) {
	origin, root, ok := splitURL(upstream.AuthURL)
	if !ok {
		return nil, fmt.Errorf("the auth URL %q has no usable host", upstream.AuthURL)
	}
	d := &Directory{
		store:    st,
		keystone: Endpoint{Type: Identity, Name: "keystone", Origin: origin.ID, Root: root, Version: "/v3"},
		seed:     maphash.MakeSeed(),
		readAt:   cache.New[uint64, time.Time](maxCatalogs),
		seen:     map[Endpoint]time.Time{},
	}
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

// Sum identifies the text of a catalog within this process.
func (d *Directory) Sum(catalog []byte) uint64 { return maphash.Bytes(d.seed, catalog) }

// HasRead reports whether Learn has lately read this very text.
func (d *Directory) HasRead(catalog []byte) bool {
	at, found := d.readAt.Get(d.Sum(catalog))
	return found && time.Since(at) < rereadAfter
}

// Learn adds a catalog that Keystone gave, and reports whether there is news to Sync.
func (d *Directory) Learn(catalog []byte) bool {
	if d.HasRead(catalog) {
		return false
	}
	now := time.Now()
	defer d.readAt.Set(d.Sum(catalog), now)
	var services []Service
	_ = json.Unmarshal(catalog, &services) // what cannot be read is not routed
	var sightings []sighting
	for _, endpoint := range endpointsOf(services) {
		sightings = append(sightings, sighting{endpoint, now})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.merge(sightings) {
		return false
	}
	d.rebuild()
	return true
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
		changed := d.merge(stored.Sightings)
		// The store's choice wins, so that all replicas agree.
		if d.mayHaveOwnPath(stored.ObjectStore) && (d.objectStore == nil || *d.objectStore != *stored.ObjectStore) {
			d.objectStore = stored.ObjectStore
			changed = true
		}
		if changed {
			d.rebuild()
		}
		if len(d.seen) == 0 {
			return nil, nil
		}
		merged := storedCatalog{Version: formatVersion, ObjectStore: d.objectStore}
		for _, endpoint := range d.sorted() {
			merged.Sightings = append(merged.Sightings, sighting{endpoint, d.seen[endpoint]})
		}
		return json.Marshal(merged)
	})
}

// merge adds sightings, forgets the endpoints that are too old, and reports whether anything changed.
func (d *Directory) merge(sightings []sighting) bool {
	before := maps.Clone(d.seen)
	for _, s := range sightings {
		if day := s.Seen.UTC().Truncate(sightingGrain); day.After(d.seen[s.Endpoint]) {
			d.seen[s.Endpoint] = day
		}
	}
	d.forgetOlderThan(endpointLife)
	if len(d.seen) > maxEndpoints {
		d.forgetOlderThan(crowdedLife)
	}
	return !maps.Equal(d.seen, before)
}

func (d *Directory) forgetOlderThan(age time.Duration) {
	maps.DeleteFunc(d.seen, func(_ Endpoint, day time.Time) bool { return time.Since(day) > age })
}

func (d *Directory) rebuild() {
	endpoints := d.sorted()
	if !d.mayHaveOwnPath(d.objectStore) {
		d.objectStore = d.onlyObjectStore(endpoints)
	}
	d.table.Store(newTable(d.upstream, d.keystone, d.objectStore, endpoints))
}

// mayHaveOwnPath reports whether an endpoint is an object store that is still
// listed, on the public interface or, if that is not routed, on the first that is.
func (d *Directory) mayHaveOwnPath(endpoint *Endpoint) bool {
	if endpoint == nil || endpoint.Type != ObjectStore {
		return false
	}
	if _, listed := d.seen[*endpoint]; !listed {
		return false
	}
	if slices.Contains(d.upstream.Interfaces, "public") {
		return endpoint.Interface == "public"
	}
	return slices.Index(d.upstream.Interfaces, endpoint.Interface) == 0
}

// onlyObjectStore returns nil if there are several, or none.
func (d *Directory) onlyObjectStore(endpoints []Endpoint) *Endpoint {
	var only *Endpoint
	for _, endpoint := range endpoints {
		if !d.mayHaveOwnPath(&endpoint) {
			continue
		}
		if only != nil && !only.hasURLOf(&endpoint) {
			return nil
		}
		only = &endpoint
	}
	return only
}

// sorted puts first the entry that should name a shared URL: the latest, as
// it may have taken the URL over, and then one that has an official type.
func (d *Directory) sorted() []Endpoint {
	return slices.SortedFunc(maps.Keys(d.seen), func(a, b Endpoint) int {
		if order := d.seen[b].Compare(d.seen[a]); order != 0 {
			return order
		}
		if a.isOfficial() != b.isOfficial() {
			if a.isOfficial() {
				return -1
			}
			return 1
		}
		return slices.Compare(
			[]string{a.Type, a.Name, a.Interface, a.Origin, a.Root, a.Version},
			[]string{b.Type, b.Name, b.Interface, b.Origin, b.Root, b.Version})
	})
}
