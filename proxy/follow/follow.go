// Package follow keeps a client working after the secret that it read from a file has
// been rotated. Once Keystone refuses a secret that the file has had, the login is
// made with a newer one from that file. Every try goes through the guard.
package follow

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/metrics"
)

// Follower remembers which secrets the followed files have had, for every cloud of a process.
type Follower struct {
	metrics   *metrics.Metrics
	log       *slog.Logger
	digestKey []byte

	mu      sync.Mutex
	files   map[string]*file // by path
	entries []*entry         // the one that changed last comes first
	secrets map[secretKey]*secret
}

// New reads the files, as their clients are about to. One that cannot be read is
// only logged: a sidecar that did not start would stop a client that still works.
func New(cfg *config.Config, m *metrics.Metrics, log *slog.Logger) *Follower {
	f := &Follower{metrics: m, log: log, digestKey: []byte(rand.Text()), files: map[string]*file{}, secrets: map[secretKey]*secret{}}
	f.refresh(cfg.Login.Follow)
	isServed := func(e *entry) bool { return cfg.Serves(e.keystone) }
	if cfg.Upstream.AuthURL != "" && len(f.entries) > 0 && !slices.ContainsFunc(f.entries, isServed) {
		log.Warn("no followed file names this cloud or this proxy as its auth URL", "cloud", cfg.Upstream.AuthURL)
	}
	return f
}

// refresh reads the files again, and logs each fault when it begins.
func (f *Follower) refresh(paths []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, path := range paths {
		if f.files[path] == nil {
			f.files[path] = &file{path: path}
		}
		file := f.files[path]
		listings, err := file.read()
		if err == nil {
			err = f.update(path, listings)
		}
		if err != nil && err.Error() != file.fault {
			f.log.Warn("a followed file is unusable, so what it last had still applies", "file", path, "error", err)
		}
		file.fault = ""
		if err != nil {
			file.fault = err.Error()
		}
	}
}

// update takes in what a file lists now. Its error names the entries that are no longer there.
func (f *Follower) update(path string, listings []listing) error {
	var lost []error
	for _, e := range f.entries {
		if e.path != path {
			continue
		}
		switch i := slices.IndexFunc(listings, func(l listing) bool { return l.place == e.place }); {
		case i >= 0:
			suspended := listings[i].account != e.account
			if suspended && !e.suspended {
				f.log.Warn("a followed entry names another user or auth URL, so its earlier secrets are not followed", "file", path, "entry", e.name)
			}
			e.suspended = suspended
		case !e.suspended:
			lost = append(lost, fmt.Errorf("the entry %q has lost its auth URL, its user or its secret", e.name))
		}
	}
	for _, listed := range listings {
		f.take(path, listed)
	}
	return errors.Join(lost...)
}

// take makes a listed secret its entry's present one.
func (f *Follower) take(path string, listed listing) {
	key := f.keyOf(listed.keystone, listed.credential)
	if f.secrets[key] == nil {
		f.secrets[key] = newSecret()
	}
	present := candidate{listed.credential, f.secrets[key]}
	e := &entry{path: path, place: listed.place, account: listed.account, had: map[*secret]bool{}}
	if i := slices.IndexFunc(f.entries, func(old *entry) bool { return old.path == path && old.place == e.place && old.account == e.account }); i >= 0 {
		if e = f.entries[i]; e.present.secret == present.secret {
			return
		}
		f.entries = slices.Delete(f.entries, i, i+1)
		present.mayRetry.Store(true)
		f.log.Info("a followed entry has a new secret", "file", path, "entry", e.name)
	}
	e.present, e.had[present.secret] = present, true
	f.entries = slices.Insert(f.entries, 0, e)
}

// find returns the entry that has had a client's secret, or nil. Of several it takes
// the one that changed last, since the others may have been left behind.
func (f *Follower) find(cfg *config.Config, offered credential) (*entry, candidate) {
	f.refresh(cfg.Login.Follow)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.entries {
		known := f.secrets[f.keyOf(e.keystone, offered)]
		if e.had[known] && !e.suspended && slices.Contains(cfg.Login.Follow, e.path) && cfg.Serves(e.keystone) {
			return e, candidate{offered, known}
		}
	}
	return nil, candidate{}
}
