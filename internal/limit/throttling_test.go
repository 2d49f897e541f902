package limit

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestThrottlingIsToldFromQuota(t *testing.T) {
	const quota = -1
	for answer, want := range map[string]time.Duration{
		"429": 0, "498": 0, "429|Retry-After|soon": 0, "429|Retry-After|-4": 0, "429|Retry-After|NaN": 0,
		"429|Retry-After| 3": 3 * time.Second, "429|X-RateLimit-Retry-After|1.5": 1500 * time.Millisecond, "429|X-Retry-After|2": 2 * time.Second,
		"429|Retry-After|1e99": time.Hour, "503|Retry-After|Sat, 02 Jan 2021 10:00:07 GMT|Date|Sat, 02 Jan 2021 10:00:00 GMT": 7 * time.Second,
		"413|Retry-After|5": 5 * time.Second, "413|Retry-After|0": quota, "413": quota, "503": quota, "403|Retry-After|5": quota,
	} {
		fields := strings.Split(answer, "|")
		resp := &http.Response{StatusCode: map[string]int{"403": 403, "413": 413, "429": 429, "498": 498, "503": 503}[fields[0]], Header: http.Header{}}
		for i := 1; i < len(fields); i += 2 {
			resp.Header.Set(fields[i], fields[i+1])
		}
		if delay, ok := Throttled(resp); ok != (want != quota) || ok && delay != want {
			t.Errorf("%s: got %s, %t", answer, delay, ok)
		}
	}
}
