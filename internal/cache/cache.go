// Package cache gives types to otter's bounded cache. Each use of otter with
// types of its own would add about 200 KB to the binary, and so to its memory.
package cache

import (
	"context"
	"iter"

	"github.com/maypok86/otter/v2"
)

// Cache drops the entries that are least used once it is full.
type Cache[K comparable, V any] struct{ entries untyped }

// untyped is otter.Cache[any, any]. With the concrete type, every package above would compile it again.
type untyped interface {
	GetIfPresent(key any) (any, bool)
	Get(ctx context.Context, key any, loader otter.Loader[any, any]) (any, error)
	Set(key, value any) (any, bool)
	Compute(key any, remap func(old any, found bool) (any, otter.ComputeOp)) (any, bool)
	Invalidate(key any) (any, bool)
	All() iter.Seq2[any, any]
}

//go:noinline
func newUntyped(options otter.Options[any, any]) untyped { return otter.Must(&options) }

// New returns a Cache for so many entries.
func New[K comparable, V any](entries int) Cache[K, V] {
	return Cache[K, V]{newUntyped(otter.Options[any, any]{MaximumSize: entries})}
}

// NewSized returns a Cache for so many bytes, by the size of each entry.
func NewSized[K comparable, V any](bytes int, size func(K, V) int) Cache[K, V] {
	weigh := func(key, value any) uint32 { return uint32(min(size(key.(K), value.(V)), bytes)) }
	return Cache[K, V]{newUntyped(otter.Options[any, any]{MaximumWeight: uint64(bytes), Weigher: weigh})}
}

// Get returns a key's value, if it has one.
func (c Cache[K, V]) Get(key K) (V, bool) {
	value, found := c.entries.GetIfPresent(key)
	return typed[V](value), found
}

// Load is Get, but calls load for a missing value. Callers with one key share that call. An error is not kept.
func (c Cache[K, V]) Load(ctx context.Context, key K, load func() (V, error)) (V, error) {
	value, err := c.entries.Get(ctx, key, otter.LoaderFunc[any, any](func(context.Context, any) (any, error) { return load() }))
	return typed[V](value), err
}

// Set gives a key its value.
func (c Cache[K, V]) Set(key K, value V) { c.entries.Set(key, value) }

// Delete drops a key.
func (c Cache[K, V]) Delete(key K) { c.entries.Invalidate(key) }

// Op is what Update does with a key.
type Op = otter.ComputeOp

// The operations.
const (
	Keep  = otter.CancelOp
	Write = otter.WriteOp
	Drop  = otter.InvalidateOp
)

// Update changes a key's value in one step, and returns the value that it then has.
func (c Cache[K, V]) Update(key K, change func(old V, found bool) (V, Op)) V {
	value, _ := c.entries.Compute(key, func(old any, found bool) (any, Op) { return change(typed[V](old), found) })
	return typed[V](value)
}

// GetOrAdd returns a key's value, which create makes if there is none.
func (c Cache[K, V]) GetOrAdd(key K, create func() V) V {
	if value, found := c.Get(key); found { // which counts as a use
		return value
	}
	return c.Update(key, func(old V, found bool) (V, Op) {
		if found {
			return old, Keep
		}
		return create(), Write
	})
}

// All yields every entry.
func (c Cache[K, V]) All(yield func(K, V) bool) {
	for key, value := range c.entries.All() {
		if !yield(key.(K), value.(V)) {
			return
		}
	}
}

// typed turns a missing value into the zero one.
func typed[V any](value any) V {
	v, _ := value.(V)
	return v
}
