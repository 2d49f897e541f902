package auth

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/store"
)

// restoreTime is how long replicas get to write back what a store has lost.
const restoreTime = 3 * time.Second

// restore puts back what the stored record should have and does not.
func (m remembered) restore(r *lockout.Record, stored []byte, now time.Time) {
	if m.encoded != nil && !bytes.Equal(m.encoded, stored) {
		known, err := decodeRecord(m.encoded)
		switch {
		case err != nil:
		case stored == nil, known.Born.Equal(r.Born) && known.Stamp.After(r.Stamp):
			*r = *known
			r.Born = now // another replica may know more, and will see by this that it must add it
		case !known.Born.Equal(r.Born):
			r.Absorb(known)
		}
	}
	if m.offline != nil {
		if offline, err := decodeRecord(m.offline); err == nil {
			r.AbsorbGuesses(offline)
		}
	}
}

// forgetIfPurged keeps restore from bringing back a name that the operator has dropped.
func (rs *records) forgetIfPurged(ctx context.Context, place string) {
	if known, found := rs.memory.Get(place); !found || known.confirmed {
		return
	}
	// On a failure the record is restored, which is safe.
	_ = updateMarker(ctx, rs.store, func(m *marker, _ time.Time) {
		if latest, _ := rs.memory.Get(place); !latest.savedAt.After(m.Purged) {
			rs.memory.Delete(place)
		}
	})
}

func (rs *records) checkHealth(ctx context.Context) (store.Health, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	health, err := rs.store.Health(ctx)
	rs.down.Store(err != nil)
	if err == nil {
		rs.skew.Store(int64(time.Until(health.Now)))
		rs.durable.Store(health.Founded.IsZero())
	}
	return health, err
}

// beingRestored reports whether the store began so lately that replicas may still be restoring it.
func (rs *records) beingRestored(ctx context.Context) bool {
	if rs.durable.Load() && !rs.down.Load() {
		return false
	}
	health, err := rs.checkHealth(ctx) // if the store is down, apply says so
	return err == nil && health.Now.Sub(health.Founded).Abs() < restoreTime
}

// sync writes back what the store has lost or never got.
func (rs *records) sync(ctx context.Context) (refounded bool, err error) {
	rs.syncMu.Lock()
	defer rs.syncMu.Unlock()
	health, err := rs.checkHealth(ctx)
	if err != nil {
		return false, err
	}
	refounded = !health.Founded.Equal(rs.founded)
	places := rs.placesWithNotes()
	if refounded {
		places = append(places, rs.placesByStake()...)
	}
	for _, place := range places {
		if ctx.Err() != nil {
			return refounded, ctx.Err()
		}
		if failure := rs.save(ctx, place, func(*lockout.Record, time.Time, bool) {}); failure != nil {
			err = failure
		}
	}
	if refounded || !rs.marked {
		rs.marked = rs.mark(ctx) == nil
	}
	if err == nil {
		rs.founded = health.Founded
	}
	return refounded, err
}

func (rs *records) mark(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return updateMarker(ctx, rs.store, func(m *marker, _ time.Time) { m.Version = max(m.Version, recordVersion) })
}

func (rs *records) placesWithNotes() []string {
	rs.notesMu.Lock()
	defer rs.notesMu.Unlock()
	return slices.Collect(maps.Keys(rs.notes))
}

// placesByStake puts the records with attempts first, as there may not be time for all.
func (rs *records) placesByStake() []string {
	var withAttempts, others []string
	for place, known := range rs.memory.All {
		if bytes.Contains(known.encoded, []byte(`"attempts":`)) {
			withAttempts = append(withAttempts, place)
		} else {
			others = append(others, place)
		}
	}
	return append(withAttempts, others...)
}

// flush gives the store a last chance to get what it has missed.
func (rs *records) flush() {
	if len(rs.placesWithNotes()) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if _, err := rs.sync(ctx); err != nil {
		rs.log.Error("the store has missed some logins", "error", err)
	}
}
