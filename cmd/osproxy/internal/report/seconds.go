package report

import (
	"strconv"
	"time"
)

// Seconds is a duration as the JSON report gives it.
type Seconds float64

func seconds(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// MarshalJSON keeps microseconds.
func (s Seconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s), 'f', 6, 64), nil
}

// String rounds to what a reader cares for: 12ms, 3.4s, 2m5s.
func (s Seconds) String() string {
	duration := time.Duration(float64(s) * float64(time.Second))
	switch {
	case duration < time.Second:
		return duration.Round(time.Millisecond).String()
	case duration < time.Minute:
		return duration.Round(100 * time.Millisecond).String()
	}
	return duration.Round(time.Second).String()
}
