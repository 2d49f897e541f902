package auth

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/store"
)

const (
	storeTimeout   = 3 * time.Second
	maxMemoryBytes = 64 << 20
	// maxNotes bounds the changes to one record that wait for the store.
	maxNotes = 128
)

var errStoreDown = errors.New("the store does not answer")

// records changes records in the store, and remembers each as it last was: to
// go on with while the store is away, and to restore if it comes back without.
type records struct {
	store     store.Store
	log       *slog.Logger
	errorLogs rate.Sometimes
	memory    cache.Cache[string, remembered] // by place

	down    atomic.Bool
	durable atomic.Bool  // the store cannot lose its data
	skew    atomic.Int64 // the store's clock less ours

	notesMu sync.Mutex
	notes   map[string][]*note // by place

	syncMu  sync.Mutex
	founded time.Time
	marked  bool
}

type remembered struct {
	encoded        []byte
	stamp, savedAt time.Time
	confirmed      bool // so no purge drops it
	// offline is the record with the changes that the store has missed.
	offline []byte
}

// edit changes a record. offline says that it is only this process's copy.
type edit func(r *lockout.Record, now time.Time, offline bool)

// note records what has happened, and so must reach the store in the end. It may be applied twice.
type note func(r *lockout.Record, now time.Time)

func newRecords(st store.Store, log *slog.Logger) *records {
	return &records{
		store: st, log: log, errorLogs: rate.Sometimes{Interval: 10 * time.Second}, notes: map[string][]*note{},
		memory: cache.NewSized(maxMemoryBytes, func(_ string, m remembered) int { return len(m.encoded) + len(m.offline) + 256 }),
	}
}

// apply changes a record in the store. If that fails it changes the remembered
// copy, if any, and returns the store's error all the same.
func (rs *records) apply(ctx context.Context, key string, change edit) error {
	err := errStoreDown
	if !rs.down.Load() {
		err = rs.save(ctx, key, change)
	}
	if err == nil {
		return nil
	}
	rs.logFailure(err)
	now := time.Now().Add(time.Duration(rs.skew.Load())).UTC()
	rs.memory.Update(keystone.Place(key), func(known remembered, found bool) (remembered, cache.Op) {
		if !found {
			return known, cache.Keep
		}
		if known.offline == nil {
			known.offline = known.encoded
		}
		revised, _, err := revise(key, known.offline, now, func(r *lockout.Record) { change(r, now, true) })
		if err != nil {
			return known, cache.Keep
		}
		known.offline = revised
		return known, cache.Write
	})
	return err
}

// read gives other uses of the store the same time limit, and fails at once while that is down.
func (rs *records) read(ctx context.Context, use func(context.Context) error) error {
	if rs.down.Load() {
		return errStoreDown
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	err := use(ctx)
	if err != nil {
		rs.logFailure(err)
	}
	return err
}

func (rs *records) logFailure(err error) {
	rs.errorLogs.Do(func() { rs.log.Error("the store failed during a login", "error", err) })
}

// note applies a change now, or else when the store is back.
func (rs *records) note(ctx context.Context, key string, change note) {
	if rs.apply(ctx, key, func(r *lockout.Record, now time.Time, _ bool) { change(r, now) }) != nil {
		rs.noteLater(key, change)
	}
}

// noteLater queues a change. One that is dropped leaves an attempt spent, which is safe.
func (rs *records) noteLater(key string, change note) {
	rs.notesMu.Lock()
	defer rs.notesMu.Unlock()
	if place := keystone.Place(key); len(rs.notes[place]) < maxNotes && len(rs.notes) < maxRemembered {
		rs.notes[place] = append(rs.notes[place], &change)
	}
}

func (rs *records) notesFor(place string) []*note {
	rs.notesMu.Lock()
	defer rs.notesMu.Unlock()
	return slices.Clone(rs.notes[place])
}

func (rs *records) dropNotes(place string, stored []*note) {
	rs.notesMu.Lock()
	defer rs.notesMu.Unlock()
	rs.notes[place] = slices.DeleteFunc(rs.notes[place], func(n *note) bool { return slices.Contains(stored, n) })
	if len(rs.notes[place]) == 0 {
		delete(rs.notes, place)
	}
}

func (rs *records) save(ctx context.Context, key string, change edit) error {
	// A write that is cut short may still happen, so a client that leaves does not cut it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := moveToPlace(ctx, rs.store, key); err != nil {
		return err
	}
	place := keystone.Place(key)
	rs.forgetIfPurged(ctx, place)

	var known, saved remembered
	var notes []*note
	err := rs.store.Update(ctx, accountsTable, place, func(old []byte, now time.Time) (_ []byte, err error) {
		now = now.UTC()
		known, _ = rs.memory.Get(place)
		notes = rs.notesFor(place)
		saved.savedAt = now
		saved.encoded, saved.stamp, err = revise(place, old, now, func(r *lockout.Record) {
			known.restore(r, old, now)
			for _, missed := range notes {
				(*missed)(r, now)
			}
			change(r, now, false)
			saved.confirmed = r.Confirmed()
		})
		return saved.encoded, err
	})
	if err != nil {
		return err
	}
	rs.dropNotes(place, notes)
	if saved.encoded != nil {
		rs.memory.Update(place, func(current remembered, _ bool) (remembered, cache.Op) {
			// Another goroutine may have got further meanwhile.
			overtaken := !current.stamp.Equal(known.stamp) && current.stamp.After(saved.stamp)
			if overtaken || current.offline != nil && !bytes.Equal(current.offline, known.offline) {
				return current, cache.Keep
			}
			return saved, cache.Write
		})
	}
	return nil
}
