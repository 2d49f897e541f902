//go:build bench && linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/throttle"
)

const (
	cloudRate = 20 // requests a second
	// The cloud takes this long over a request that it accepts.
	cloudLatency      = 50 * time.Millisecond
	throttledWorkers  = 10
	throttledRunTime  = 10 * time.Second
	throttledPathRoot = "/v2.1/throttled/"
)

// throttledRun counts what became of a client's requests.
type throttledRun struct{ succeeded, failed, throttled atomic.Int64 }

// adaptive sends the same load to a cloud that throttles, directly and through osproxy with no rate of its own.
func (b *bench) adaptive() error {
	p, err := b.startOsproxy("osproxy", "--rate=off", "--merge=false")
	if err != nil {
		return err
	}
	printHeader("the cloud's limit", "direct: successes/s", "errors", "osproxy: successes/s", "errors", "429s absorbed")
	runs := 0
	for _, limit := range []struct {
		name string
		new  func() throttle.Limit
	}{
		{"token bucket", func() throttle.Limit { return throttle.TokenBucket(cloudRate, cloudRate) }},
		{"fixed window", func() throttle.Limit { return throttle.FixedWindow(cloudRate, time.Second) }},
		{"sliding window", func() throttle.Limit { return throttle.SlidingWindow(cloudRate, time.Second) }},
		{"one in ten, at random", func() throttle.Limit { return throttle.Random(0.1, 1) }},
	} {
		for _, delay := range []time.Duration{0, time.Second} {
			var direct, proxied throttledRun
			runs++
			token := user(runs) // of whom the proxy has learnt nothing
			directURL := b.cloud.URL + b.cloud.serveThrottled(2*runs, limit.new(), delay, &direct)
			proxiedURL := p.url(b.cloud.serveThrottled(2*runs+1, limit.new(), delay, &proxied))
			var both sync.WaitGroup
			both.Go(func() { b.keepReading(directURL, token, delay, &direct) })
			both.Go(func() { b.keepReading(proxiedURL, token, delay, &proxied) })
			both.Wait()
			if err := b.ctx.Err(); err != nil {
				return err
			}
			if direct.throttled.Load() == 0 || proxied.succeeded.Load() == 0 {
				return p.explain(errors.New("nothing was throttled, or nothing succeeded"))
			}
			name := limit.name
			if delay > 0 {
				name += ", with Retry-After"
			}
			seconds := throttledRunTime.Seconds()
			printRow(name, float64(direct.succeeded.Load())/seconds, float64(direct.failed.Load()),
				float64(proxied.succeeded.Load())/seconds, float64(proxied.failed.Load()), float64(proxied.throttled.Load()))
		}
	}
	fmt.Printf("\nOne run of %v for each row, from the first request on. The limit is %d a second, and %d workers read.\n",
		throttledRunTime, cloudRate, throttledWorkers)
	return nil
}

// serveThrottled adds a document behind a limit, and returns its path. A delay of 0 is not named.
func (c *cloud) serveThrottled(id int, allows throttle.Limit, delay time.Duration, run *throttledRun) string {
	path := throttledPathRoot + strconv.Itoa(id)
	c.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		if allows() {
			time.Sleep(cloudLatency)
			writeJSON(w, http.StatusOK, []byte("{}"))
			return
		}
		run.throttled.Add(1)
		if delay > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(delay.Seconds())))
		}
		w.WriteHeader(http.StatusTooManyRequests)
	})
	return path
}

// keepReading is a client that goes on after an error, once it has waited for the named delay or for one request's time.
func (b *bench) keepReading(url, token string, delay time.Duration, run *throttledRun) {
	client := b.client(&http.Transport{MaxIdleConnsPerHost: throttledWorkers})
	defer client.CloseIdleConnections()
	end := time.Now().Add(throttledRunTime)
	var workers sync.WaitGroup
	for range throttledWorkers {
		workers.Go(func() {
			for time.Now().Before(end) && b.ctx.Err() == nil {
				if _, err := b.fetch(client, url, document{token: token}); err != nil {
					run.failed.Add(1)
					time.Sleep(max(delay, cloudLatency))
				} else if time.Now().Before(end) {
					run.succeeded.Add(1)
				}
			}
		})
	}
	workers.Wait()
}
