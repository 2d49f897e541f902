package limit

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// statusRateLimited is Swift's 429.
const statusRateLimited = 498

// maxDelay bounds what a cloud, or its wrong clock, can ask for.
const maxDelay = time.Hour

// Throttled reports whether an answer means "slow down", and the delay that it names, if any.
// A 413 or 503 does only if it names one: quota errors name none, or zero.
func Throttled(resp *http.Response) (delay time.Duration, throttled bool) {
	if resp == nil {
		return 0, false
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, statusRateLimited:
		return namedDelay(resp.Header), true
	case http.StatusRequestEntityTooLarge, http.StatusServiceUnavailable:
		delay = namedDelay(resp.Header)
		return delay, delay > 0
	}
	return 0, false
}

func namedDelay(header http.Header) time.Duration {
	for _, name := range []string{"Retry-After", "X-RateLimit-Retry-After", "X-Retry-After"} {
		value := strings.TrimSpace(header.Get(name))
		if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
			return time.Duration(min(seconds, maxDelay.Seconds()) * float64(time.Second))
		}
		if until, err := http.ParseTime(value); err == nil {
			now, err := http.ParseTime(header.Get("Date")) // the cloud's clock, not ours
			if err != nil {
				now = time.Now()
			}
			return min(max(until.Sub(now), time.Millisecond), maxDelay)
		}
	}
	return 0
}
