// Package backoff computes the growing pauses between tries.
package backoff

import (
	"math/rand/v2"
	"time"
)

// Exponential is a pause that doubles from First, up to Max.
type Exponential struct {
	First, Max time.Duration
}

// Pause is the pause after a number of earlier pauses.
func (e Exponential) Pause(earlier int) time.Duration {
	pause := e.First
	for range earlier {
		if pause >= e.Max {
			break
		}
		pause *= 2
	}
	return min(pause, e.Max)
}

// Jittered is between half of Pause and all of it, so that clients that failed together come back apart.
func (e Exponential) Jittered(earlier int) time.Duration {
	pause := e.Pause(earlier)
	return pause - rand.N(pause/2+1)
}
