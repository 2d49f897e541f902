package buffer

import "sync"

// Bounds on the memory of answers that their clients have yet to take. An owner
// with more than lightOwner open stops at the heavy bounds, so that others find room.
const (
	lightOwner = 1 << 20

	maxPerOwner         = 40 << 20
	maxHeavyPerAddress  = 48 << 20
	maxAnswersAtAddress = 80 << 20
	maxHeavyInAll       = 192 << 20
	maxAnswersInAll     = 256 << 20

	// overdraft is how far answers that could not be refused may take an owner past maxPerOwner.
	overdraft = 8 << 20
)

// Answers bounds the open answers of each owner, of each address, and of all. The zero value is ready.
type Answers struct {
	mu                 sync.Mutex
	total              int
	byOwner, byAddress map[string]int
}

// Answer is one that is on its way to a client.
type Answer struct {
	// Owner is a user, or for want of one the address.
	Owner, Address string
	Bytes          int
}

// TryOpen counts an answer until Close, if there is room for it.
func (a *Answers) TryOpen(answer Answer) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	owned, atAddress, inAll := a.byOwner[answer.Owner]+answer.Bytes, maxAnswersAtAddress, maxAnswersInAll
	if owned > lightOwner {
		atAddress, inAll = maxHeavyPerAddress, maxHeavyInAll
	}
	if owned > maxPerOwner || a.byAddress[answer.Address]+answer.Bytes > atAddress || a.total+answer.Bytes > inAll {
		return false
	}
	a.add(answer)
	return true
}

// Open counts an answer until Close, whether or not there is room.
func (a *Answers) Open(answer Answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add(answer)
}

// Overdrawn reports whether Open has taken an owner so far that it should get no more.
func (a *Answers) Overdrawn(owner string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byOwner[owner] > maxPerOwner+overdraft
}

// Close gives an answer's room back.
func (a *Answers) Close(answer Answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total -= answer.Bytes
	subtract(a.byOwner, answer.Owner, answer.Bytes)
	subtract(a.byAddress, answer.Address, answer.Bytes)
}

func (a *Answers) add(answer Answer) {
	if a.byOwner == nil {
		a.byOwner, a.byAddress = map[string]int{}, map[string]int{}
	}
	a.total += answer.Bytes
	a.byOwner[answer.Owner] += answer.Bytes
	a.byAddress[answer.Address] += answer.Bytes
}
