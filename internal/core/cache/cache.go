// Package cache makes otter's bounded caches.
package cache

import (
	"context"
	"iter"

	"github.com/maypok86/otter/v2"
)

// Cache is the part of otter.Cache that is used. With the concrete type in a
// struct, every package above would compile all of otter again, for each cache.
type Cache[K comparable, V any] interface {
	GetIfPresent(key K) (V, bool)
	Get(ctx context.Context, key K, loader otter.Loader[K, V]) (V, error)
	Set(key K, value V) (V, bool)
	SetIfAbsent(key K, value V) (V, bool)
	Compute(key K, remap func(old V, found bool) (V, otter.ComputeOp)) (V, bool)
	ComputeIfAbsent(key K, create func() (value V, cancel bool)) (V, bool)
	ComputeIfPresent(key K, remap func(old V) (V, otter.ComputeOp)) (V, bool)
	Invalidate(key K) (V, bool)
	All() iter.Seq2[K, V]
}

// New returns a Cache. It panics if the options contradict each other.
//
//go:noinline
func New[K comparable, V any](options *otter.Options[K, V]) Cache[K, V] {
	return otter.Must(options)
}
