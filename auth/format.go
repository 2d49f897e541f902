package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/store"
)

const (
	accountsTable = "accounts"
	guardTable    = "guard"
	// recordVersion is the format of what the guard stores. New fields that an older reader may drop keep it.
	recordVersion = 1
)

func decodeRecord(encoded []byte) (*lockout.Record, error) {
	var r lockout.Record
	if err := json.Unmarshal(encoded, &r); err != nil || r.Version != recordVersion || r.Key == "" {
		return nil, unreadable(r.Version)
	}
	return &r, nil
}

func unreadable(version int) error {
	if version > recordVersion {
		return fmt.Errorf("the record has format %d, and this osproxy knows %d: upgrade it", version, recordVersion)
	}
	return errors.New("the record is damaged")
}

// readRecord returns nil if there is no record at that place.
func readRecord(ctx context.Context, st store.Store, place string) (found *lockout.Record, err error) {
	err = st.Update(ctx, accountsTable, place, func(old []byte, _ time.Time) (_ []byte, err error) {
		if old != nil {
			found, err = decodeRecord(old)
		}
		return nil, err
	})
	return found, err
}

// revise applies change to an encoded record, which is nil if there is none. It returns old if nothing changed.
func revise(key string, old []byte, now time.Time, change func(*lockout.Record)) (encoded []byte, stamp time.Time, err error) {
	r := &lockout.Record{Version: recordVersion, Born: now}
	if old != nil {
		r, err = decodeRecord(old)
		if err != nil {
			return nil, stamp, err
		}
	}
	change(r)
	if untouched := r.Stamp.IsZero() && r.Alias == "" && len(r.Guesses) == 0; untouched && old == nil {
		return nil, stamp, nil
	}
	r.Key = keystone.Place(key)
	r.Conceal()
	encoded, err = json.Marshal(r)
	if err != nil || bytes.Equal(encoded, old) {
		return old, r.Stamp, err
	}
	stamp = r.Tick(now)
	encoded, err = json.Marshal(r)
	return encoded, stamp, err
}

// updateRecord changes a key's record in the store alone. A running guard uses records.
func updateRecord(ctx context.Context, st store.Store, key string, change func(*lockout.Record, time.Time)) error {
	return st.Update(ctx, accountsTable, keystone.Place(key), func(old []byte, now time.Time) ([]byte, error) {
		encoded, _, err := revise(key, old, now.UTC(), func(r *lockout.Record) { change(r, now.UTC()) })
		return encoded, err
	})
}

// moveToPlace finds a record that the first release stored under its key, where that is not its place.
func moveToPlace(ctx context.Context, st store.Store, key string) error {
	if keystone.Place(key) == key {
		return nil
	}
	found, err := readRecord(ctx, st, key)
	if err != nil || found == nil {
		return err
	}
	if err := updateRecord(ctx, st, key, func(r *lockout.Record, _ time.Time) { r.Absorb(found) }); err != nil {
		return err
	}
	return st.Delete(ctx, accountsTable, key)
}

// marker is the one record that says that a guard has used a store.
type marker struct {
	Version int `json:"version"`
	// Purged is when the names that never logged in were last dropped.
	Purged time.Time `json:"purged,omitzero"`
}

// updateMarker applies change to the marker, which is zero if there is none, and stores it unless it stays so.
func updateMarker(ctx context.Context, st store.Store, change func(m *marker, now time.Time)) error {
	return st.Update(ctx, guardTable, "marker", func(old []byte, now time.Time) ([]byte, error) {
		var m marker
		_ = json.Unmarshal(old, &m) // without it, at worst a purge is undone
		change(&m, now.UTC())
		if m.Version == 0 {
			return nil, nil
		}
		return json.Marshal(m)
	})
}
