package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/maypok86/otter/v2"

	"github.com/osproxy/osproxy/internal/core/store"
)

const (
	accountsTable = "accounts"
	storeTimeout  = 3 * time.Second
	// restoreTime is how long replicas get to write back what a store has lost.
	restoreTime    = 3 * time.Second
	maxMemoryBytes = 64 << 20
)

var errStoreDown = errors.New("the store does not answer")

// ledger changes records in the store, and remembers each as it last was: to
// go on with while the store is away, and to restore if it comes back without.
type ledger struct {
	store   store.Store
	memory  *otter.Cache[string, memo]
	down    atomic.Bool
	durable atomic.Bool  // the store cannot lose its data
	skew    atomic.Int64 // the store's clock less ours
	behind  atomic.Bool  // memory holds changes that the store does not

	restoring sync.Mutex
	founded   time.Time
}

type memo struct {
	encoded []byte
	stamp   time.Time
	unsaved bool
}

// edit changes a record. offline says that it is only this process's copy.
type edit func(r *Record, now time.Time, offline bool)

func newLedger(st store.Store) *ledger {
	return &ledger{store: st, memory: otter.Must(&otter.Options[string, memo]{
		MaximumWeight: maxMemoryBytes,
		Weigher:       func(_ string, m memo) uint32 { return uint32(min(len(m.encoded)+256, maxMemoryBytes)) },
	})}
}

func decodeRecord(encoded []byte) (*Record, error) {
	var r Record
	switch err := json.Unmarshal(encoded, &r); {
	case r.Version > recordVersion:
		return nil, fmt.Errorf("the record has format %d, and this osproxy knows %d: upgrade it", r.Version, recordVersion)
	case err != nil || r.Version != recordVersion || r.Key == "":
		return nil, errors.New("the record is damaged")
	}
	return &r, nil
}

// revise applies change to an encoded record. It returns old if nothing changed.
func revise(key string, old []byte, now time.Time, change func(*Record)) (encoded []byte, stamp time.Time, err error) {
	r := &Record{Version: recordVersion, Key: key, Born: now}
	if old != nil {
		if r, err = decodeRecord(old); err != nil {
			return nil, stamp, err
		}
	}
	change(r)
	if old == nil && r.Alias == "" && len(r.Users)+len(r.Attempts)+len(r.Refusals)+len(r.Guesses) == 0 {
		return nil, stamp, nil
	}
	if encoded, err = json.Marshal(r); err != nil || bytes.Equal(encoded, old) {
		return old, r.Stamp, err
	}
	stamp = r.tick(now)
	encoded, err = json.Marshal(r)
	return encoded, stamp, err
}

// apply changes a record in the store. If that fails it changes the remembered
// copy, if any, and returns the store's error all the same.
func (l *ledger) apply(ctx context.Context, key string, change edit) error {
	err := errStoreDown
	if !l.down.Load() {
		if err = l.save(ctx, key, change); err == nil {
			return nil
		}
	}
	now := time.Now().Add(time.Duration(l.skew.Load())).UTC()
	l.memory.ComputeIfPresent(key, func(known memo) (memo, otter.ComputeOp) {
		encoded, stamp, err := revise(key, known.encoded, now, func(r *Record) { change(r, now, true) })
		if err != nil || bytes.Equal(encoded, known.encoded) {
			return known, otter.CancelOp
		}
		l.behind.Store(true)
		return memo{encoded, stamp, true}, otter.WriteOp
	})
	return err
}

func (l *ledger) save(ctx context.Context, key string, change edit) error {
	// A write that is cut short may still happen, so a client that leaves does not cut it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	var known, saved memo
	err := l.store.Update(ctx, accountsTable, key, func(old []byte, now time.Time) (_ []byte, err error) {
		known, _ = l.memory.GetIfPresent(key)
		saved.encoded, saved.stamp, err = revise(key, old, now.UTC(), func(r *Record) {
			known.restore(r, old, now.UTC())
			change(r, now.UTC(), false)
		})
		return saved.encoded, err
	})
	if err == nil && saved.encoded != nil {
		l.memory.Compute(key, func(current memo, _ bool) (memo, otter.ComputeOp) {
			// Another goroutine may have got further meanwhile.
			if !current.stamp.Equal(known.stamp) && (current.unsaved || current.stamp.After(saved.stamp)) {
				return current, otter.CancelOp
			}
			return saved, otter.WriteOp
		})
	}
	return err
}

// restore puts back what the stored record should hold and does not.
func (m memo) restore(r *Record, stored []byte, now time.Time) {
	if m.encoded == nil || bytes.Equal(m.encoded, stored) {
		return
	}
	known, err := decodeRecord(m.encoded)
	switch {
	case err != nil:
	case stored == nil, known.Born.Equal(r.Born) && known.Stamp.After(r.Stamp) && !m.unsaved:
		*r = *known
		r.Born = now // another replica may know more, and will see by this that it must add it
	case !known.Born.Equal(r.Born), m.unsaved:
		r.absorb(known)
	}
}

func (l *ledger) check(ctx context.Context) (store.Health, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	health, err := l.store.Health(ctx)
	l.down.Store(err != nil)
	if err == nil {
		l.skew.Store(int64(time.Until(health.Now)))
		l.durable.Store(health.Founded.IsZero())
	}
	return health, err
}

// young reports whether the store began so lately that replicas may still be restoring it.
func (l *ledger) young(ctx context.Context) bool {
	if l.durable.Load() && !l.down.Load() {
		return false
	}
	health, err := l.check(ctx) // if the store is down, apply says so
	return err == nil && health.Now.Sub(health.Founded).Abs() < restoreTime
}

// sync writes back what the store has lost or never got.
func (l *ledger) sync(ctx context.Context) (refounded bool, err error) {
	l.restoring.Lock()
	defer l.restoring.Unlock()
	health, err := l.check(ctx)
	if err != nil {
		return false, err
	}
	refounded = !health.Founded.Equal(l.founded)
	if behind := l.behind.Swap(false); !behind && !refounded {
		return false, nil
	}
	// Records with something at stake go first, as there may not be time for all.
	for _, urgent := range []bool{true, false} {
		for key, known := range l.memory.All() {
			if (refounded || known.unsaved) && bytes.Contains(known.encoded, []byte(`"attempts":`)) == urgent && ctx.Err() == nil {
				if failure := l.save(ctx, key, func(*Record, time.Time, bool) {}); failure != nil {
					err = failure
					l.behind.Store(true)
				}
			}
		}
	}
	if err == nil {
		l.founded = health.Founded
	}
	return refounded, err
}
