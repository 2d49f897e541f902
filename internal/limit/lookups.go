package limit

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/internal/cache"
)

const (
	// An address's allowance of tokens that turn out invalid.
	invalidPerSecond = 2
	invalidBurst     = 40
	// maxLookupsAtOnce is below invalidBurst, so that lookups in flight never use up the allowance.
	maxLookupsAtOnce = 24
	// After Keystone has failed or throttled a lookup, an address makes none for a while.
	minLookupPause = 5 * time.Second
	maxLookupPause = time.Minute

	maxLookupAddresses = 20_000
)

// Why a token is not looked up.
var (
	ErrManyInvalidTokens = errors.New("this address has sent too many invalid tokens")
	ErrLookupsPaused     = errors.New("lookups are paused")
)

// LookupLimiter keeps unknown tokens from flooding Keystone. Each address has
// an allowance of its own, so its invalid tokens cost no other address a lookup.
type LookupLimiter struct {
	addresses cache.Cache[string, *Lookups]
}

// Lookups is one address's lookups.
type Lookups struct {
	allowance *rate.Limiter
	slots     chan struct{}

	mu          sync.Mutex
	pausedUntil time.Time
}

// NewLookupLimiter returns a limiter in which every address has its full allowance.
func NewLookupLimiter() *LookupLimiter {
	return &LookupLimiter{cache.New[string, *Lookups](maxLookupAddresses)}
}

// Of returns an address's lookups.
func (l *LookupLimiter) Of(address string) *Lookups {
	return l.addresses.GetOrAdd(address, func() *Lookups {
		return &Lookups{allowance: rate.NewLimiter(invalidPerSecond, invalidBurst), slots: make(chan struct{}, maxLookupsAtOnce)}
	})
}

// Begin waits until a lookup may start, and charges it as an invalid token. The caller must End it.
func (l *Lookups) Begin(ctx context.Context) error {
	select {
	case l.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	var err error
	if l.paused() {
		err = ErrLookupsPaused
	} else if !l.allowance.Allow() {
		err = ErrManyInvalidTokens
	}
	if err != nil {
		l.End()
	}
	return err
}

// End lets another lookup begin.
func (l *Lookups) End() { <-l.slots }

// FoundValid undoes a lookup's charge, and that of one invalid token: among many live ones, some have expired.
func (l *Lookups) FoundValid() { l.allowance.ReserveN(time.Now(), -2) }

// Unanswered undoes the charge of a lookup that Keystone failed or throttled, and pauses the address's lookups.
func (l *Lookups) Unanswered(namedDelay time.Duration) {
	l.allowance.ReserveN(time.Now(), -1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pausedUntil = time.Now().Add(min(max(namedDelay, minLookupPause), maxLookupPause))
}

// RejectedByService charges a token that could not be looked up, and that a service then found invalid.
func (l *Lookups) RejectedByService() {
	if l.allowance.Tokens() > -invalidBurst { // the debt is bounded, so that it ends soon after the flood
		l.allowance.Reserve()
	}
}

// Exhausted reports whether the address has used up its allowance.
func (l *Lookups) Exhausted() bool { return l.allowance.Tokens() < 1 }

func (l *Lookups) paused() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.pausedUntil)
}
