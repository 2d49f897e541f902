package auth

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/urls"
)

// maxOtherURLs bounds the records that one login reads.
const maxOtherURLs = 32

// cloudRecord is what the store has about a Keystone as a whole.
type cloudRecord struct {
	Version int `json:"version"`
	// Threshold is the lowest that serve or exec was given. Zero is none.
	Threshold int `json:"threshold,omitzero"`
	// OtherURLs are the identity endpoints that a catalog lists beside this one.
	OtherURLs []string `json:"other_urls,omitempty"`
	// NameKey is made with the record, so another shows that the store has lost it.
	NameKey keystone.NameKey `json:"name_key"`
}

// updateCloud applies change, if any, to the record of the Keystone of that name, and returns it.
func updateCloud(ctx context.Context, st store.Store, name string, change func(*cloudRecord)) (record cloudRecord, err error) {
	err = st.Of(name).Update(ctx, guardTable, "cloud", func(old []byte, _ time.Time) ([]byte, error) {
		record = cloudRecord{}
		if old == nil {
			record = newCloudRecord()
		} else if err := json.Unmarshal(old, &record); err != nil || record.Version != recordVersion {
			return nil, unreadable(record.Version)
		}
		if change == nil {
			return nil, nil
		}
		change(&record)
		return json.Marshal(record)
	})
	return record, err
}

func newCloudRecord() cloudRecord {
	return cloudRecord{Version: recordVersion, NameKey: keystone.NameKey(rand.Text())}
}

// link adds URLs to the record of the Keystone of that name.
func (r *cloudRecord) link(name string, others []string) {
	for _, other := range others {
		if other != name && !slices.Contains(r.OtherURLs, other) && len(r.OtherURLs) < maxOtherURLs {
			r.OtherURLs = append(r.OtherURLs, other)
		}
	}
}

// lowest takes zero for no threshold.
func lowest(a, b int) int {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// cloud keeps a running guard and its cloudRecord in step.
type cloud struct {
	name     string
	store    store.Store
	catalogs rate.Sometimes

	mu   sync.Mutex
	last *cloudView
	// unstored is a given threshold, until it is stored. It is stored only once, or it could not be forgotten.
	unstored int
	listed   []string // the identity endpoints of the latest catalog
}

func newCloud(st store.Store, name string) *cloud {
	return &cloud{
		name: name, store: st, catalogs: rate.Sometimes{Interval: time.Minute},
		last: &cloudView{name: name, store: st, cloudRecord: newCloudRecord()},
	}
}

// lastView serves while the store is down.
func (c *cloud) lastView() *cloudView {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// give has the next sync store a threshold, unless the store has a lower one.
func (c *cloud) give(threshold int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unstored = threshold
}

// sync stores what only this process knows, and reads the rest.
func (c *cloud) sync(ctx context.Context) (*cloudView, error) {
	c.mu.Lock()
	last, unstored, listed := c.last, c.unstored, c.listed
	c.mu.Unlock()
	record, err := updateCloud(ctx, c.store, c.name, func(r *cloudRecord) {
		r.Threshold = lowest(r.Threshold, unstored)
		if r.NameKey != last.NameKey {
			r.Threshold = lowest(r.Threshold, last.Threshold)
		}
		r.link(c.name, slices.Concat(last.OtherURLs, listed))
	})
	if err != nil {
		return nil, err
	}
	// A proxy for another of the URLs may never see a catalog: all its logins may fail.
	if record.NameKey != last.NameKey || !slices.Equal(record.OtherURLs, last.OtherURLs) {
		for _, other := range record.OtherURLs {
			if _, err := updateCloud(ctx, c.store, other, func(r *cloudRecord) { r.link(other, append([]string{c.name}, record.OtherURLs...)) }); err != nil {
				return nil, err
			}
		}
	}
	view, err := viewOf(ctx, c.store, c.name, record)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = view
	if c.unstored == unstored {
		c.unstored = 0
	}
	return view, nil
}

// learnURLs links the identity endpoints in a login's catalog, before its client can use them.
func (g *Guard) learnURLs(ctx context.Context, answer *keystone.Answer) {
	if answer == nil || !answer.Succeeded() || !bytes.Contains(answer.Body, []byte(`"endpoints"`)) {
		return
	}
	c := g.cloud
	c.catalogs.Do(func() {
		listed := identityEndpoints(answer.Body)
		if !slices.Contains(listed, c.name) || len(listed) == 1 {
			return
		}
		c.mu.Lock()
		c.listed = listed
		c.mu.Unlock()
		_ = g.syncCloud(ctx) // else Upkeep will
	})
}

// identityEndpoints names each Keystone in a token's catalog once.
func identityEndpoints(token []byte) (names []string) {
	grant, _ := keystone.ReadGrant(token)
	var services []catalog.Service
	_ = json.Unmarshal(grant.Catalog, &services) // what cannot be read lists nothing
	for _, service := range services {
		if service.Type != catalog.Identity {
			continue
		}
		for _, e := range service.Endpoints {
			for _, link := range []string{e.URL, e.PublicURL, e.InternalURL, e.AdminURL} {
				if root, err := urls.KeystoneRoot(link); err == nil {
					names = append(names, urls.KeystoneName(root))
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
