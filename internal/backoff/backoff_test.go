package backoff

import (
	"math"
	"testing"
	"time"
)

func TestPausesDoubleUpToTheMaximum(t *testing.T) {
	pauses := Exponential{First: time.Second, Max: 5 * time.Second}
	for earlier, want := range map[int]time.Duration{0: time.Second, 1: 2 * time.Second, 2: 4 * time.Second, 3: 5 * time.Second, math.MaxInt: 5 * time.Second} {
		if got := pauses.Pause(earlier); got != want {
			t.Errorf("after %d pauses: got %v, want %v", earlier, got, want)
		}
		if got := pauses.Jittered(earlier); got < want/2 || got > want {
			t.Errorf("after %d pauses, with jitter: got %v, want %v to %v", earlier, got, want/2, want)
		}
	}
}
