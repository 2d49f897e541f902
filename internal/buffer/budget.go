package buffer

import "sync"

// Bounds on the memory that clients' requests take while they are read or wait.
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
	// sharers counts, by name, the reservations that have a part in common.
	sharers map[string]int
}

// Reservation is one request's part of a Budget.
type Reservation struct {
	budget  *Budget
	address string
	bytes   int
	// shared names the part that others may have too, of sharedBytes.
	shared      string
	sharedBytes int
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
	if !b.take(r.address, bytes) {
		return false
	}
	r.bytes += bytes
	return true
}

// Share is Grow for bytes that count once for all reservations that give the same name, address and size.
func (r *Reservation) Share(name string, bytes int) bool {
	if r.shared != "" {
		return true
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sharers[name] == 0 && !b.take(r.address, bytes) {
		return false
	}
	b.sharers[name]++
	r.shared, r.sharedBytes = name, bytes
	return true
}

// Release gives back all that was reserved.
func (r *Reservation) Release() {
	if r.bytes == 0 && r.shared == "" {
		return
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.shared != "" && subtract(b.sharers, r.shared, 1) == 0 {
		r.bytes += r.sharedBytes
	}
	b.total -= r.bytes
	subtract(b.byAddress, r.address, r.bytes)
	*r = b.For(r.address)
}

func (b *Budget) take(address string, bytes int) bool {
	used, room := b.byAddress[address]+bytes, maxInAll
	if used > lightUse {
		room = maxInAll / 2
	}
	if used > maxPerAddress || b.total+bytes > room {
		return false
	}
	if b.byAddress == nil {
		b.byAddress, b.sharers = map[string]int{}, map[string]int{}
	}
	b.byAddress[address] = used
	b.total += bytes
	return true
}

// subtract lowers a count, and drops it at zero.
func subtract(counts map[string]int, key string, amount int) (left int) {
	counts[key] -= amount
	if counts[key] == 0 {
		delete(counts, key)
	}
	return counts[key]
}
