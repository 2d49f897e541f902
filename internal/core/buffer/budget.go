package buffer

import "sync"

// Bounds on the memory that clients' requests take while they are read or held.
// Heavy users share only half of the whole, so that light ones always find room.
const (
	maxPerAddress = 16 << 20
	maxInAll      = 48 << 20
	lightUse      = 256 << 10
)

// Budget bounds the buffered bytes of each address, and of all. The zero value is ready.
type Budget struct {
	mu        sync.Mutex
	total     int
	byAddress map[string]int
}

// Reservation is one request's part of a Budget.
type Reservation struct {
	budget  *Budget
	address string
	bytes   int
}

// For returns an empty reservation, which must be released.
func (b *Budget) For(address string) Reservation {
	return Reservation{budget: b, address: address}
}

// Grow reserves more bytes, and reports whether there was room for them.
func (r *Reservation) Grow(bytes int) bool {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	used, room := b.byAddress[r.address]+bytes, maxInAll
	if used > lightUse {
		room = maxInAll / 2
	}
	if used > maxPerAddress || b.total+bytes > room {
		return false
	}
	if b.byAddress == nil {
		b.byAddress = map[string]int{}
	}
	b.byAddress[r.address] = used
	b.total += bytes
	r.bytes += bytes
	return true
}

// Release gives back all that was reserved.
func (r *Reservation) Release() {
	if r.bytes == 0 {
		return
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= r.bytes
	b.byAddress[r.address] -= r.bytes
	if b.byAddress[r.address] == 0 {
		delete(b.byAddress, r.address)
	}
	r.bytes = 0
}
