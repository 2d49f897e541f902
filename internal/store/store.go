// Package store keeps small records that outlive a process, in the state
// folder or on Valkey or Redis. It knows nothing of what they mean.
package store

import (
	"context"
	"errors"
	"time"
)

// ErrFull refuses a new record in a table at its bound. Nothing is ever evicted.
var ErrFull = errors.New("the store is full")

// Change turns a record into its successor. old is nil for a record that does
// not exist, and now is the store's clock, which all of its users share.
// Returning nil or the same bytes writes nothing. It may be called more than once.
type Change func(old []byte, now time.Time) ([]byte, error)

// Visit is shown a record, with the store's clock, and says whether to delete it.
type Visit func(value []byte, now time.Time) (drop bool, err error)

// Store has the records of one cloud. Tables are fixed lower-case words; keys are any text.
type Store interface {
	// Update applies change atomically, and durably before it returns.
	Update(ctx context.Context, table, key string, change Change) error
	// Delete removes a record, if it exists.
	Delete(ctx context.Context, table, key string) error
	// Scan visits every record of a table, and goes on after one that fails. A record that changes meanwhile is not dropped.
	Scan(ctx context.Context, table string, visit Visit) (dropped int, err error)
	// Health checks the store, and says when it last began empty. Founded is
	// the zero time for a store that cannot lose its data.
	Health(ctx context.Context) (Health, error)
	// Buckets returns the rate limits that replicas share, or nil for the state folder.
	Buckets() Buckets
	// Of returns another cloud's records, in the same folder or on the same server. They are closed with these.
	Of(cloud string) Store
	Close() error
}

// Health is a working store's account of itself, by its own clock.
type Health struct {
	Founded, Now time.Time
	// Warning says how the store could lose records unnoticed, and what to change.
	Warning string
}

// Charge asks a shared token bucket for one request.
type Charge struct {
	Key      string
	Interval time.Duration // between tokens
	Burst    int
}

// Buckets are token buckets that replicas share.
type Buckets interface {
	// Reserve returns the longest wait among charges, and the index of that charge.
	// It takes a token from each, unless the wait exceeds maxWait: then from none.
	Reserve(ctx context.Context, charges []Charge, maxWait time.Duration) (wait time.Duration, slowest int, err error)
	// Refund gives back what Reserve took.
	Refund(ctx context.Context, charges []Charge) error
}
