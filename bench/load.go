//go:build bench && linux

package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

//go:embed check.lua
var wrkScript []byte

// round is what a load saw. Every answer in it was right.
type round struct {
	requests          int
	elapsed, p50, p99 time.Duration
}

// load runs against one proxy for about the time given.
type load func(time.Duration) (round, error)

func summarise(latencies []time.Duration, elapsed time.Duration) round {
	slices.Sort(latencies)
	count := len(latencies)
	return round{count, elapsed, latencies[count/2], latencies[count*99/100]}
}

// wrkLoad is the lightest load, for the cases where the proxy must be kept busy.
func (b *bench) wrkLoad(p *proxy, doc document, connections, users int) (load, error) {
	want, err := b.expect(p, doc)
	if err != nil {
		return nil, err
	}
	script, expected := filepath.Join(b.dir, "check.lua"), p.log+".expected"
	err = errors.Join(os.WriteFile(script, wrkScript, 0o600), os.WriteFile(expected, want.plain, 0o600))
	return func(length time.Duration) (round, error) {
		output, err := exec.CommandContext(b.ctx, "wrk", "-t1", "-c", strconv.Itoa(connections), "-d", strconv.Itoa(int(length.Seconds())),
			"--timeout", "30s", "-s", script, p.url(doc.path), "--", expected, strconv.Itoa(users), doc.token).CombinedOutput()
		var requests, wrong int
		var elapsed, p50, p99 time.Duration
		_, result, _ := strings.Cut(string(output), "RESULT")
		_, scanErr := fmt.Sscan(result, &requests, &elapsed, &p50, &p99, &wrong)
		if err != nil || scanErr != nil || wrong > 0 || requests == 0 {
			return round{}, errors.Join(err, fmt.Errorf("wrk got %d wrong answers in %d:\n%s", wrong, requests, output))
		}
		return round{requests, elapsed, p50, p99}, nil
	}, err
}

// goLoad is for what wrk cannot do. Each worker rests for pause between its requests.
func (b *bench) goLoad(p *proxy, doc document, transport *http.Transport, workers int, pause time.Duration) (load, error) {
	want, err := b.expect(p, doc)
	client := b.client(transport)
	return func(length time.Duration) (round, error) {
		start, latencies := time.Now(), make([][]time.Duration, workers)
		var group errgroup.Group
		for worker := range workers {
			group.Go(func() error {
				var body bytes.Buffer
				for {
					body.Reset()
					sent := time.Now()
					if err := b.fetchInto(&body, client, p.url(doc.path), doc); err != nil {
						return err
					}
					latencies[worker] = append(latencies[worker], time.Since(sent))
					if err := want.check(body.Bytes()); err != nil || time.Since(start) >= length {
						return err
					}
					time.Sleep(pause)
				}
			})
		}
		if err := group.Wait(); err != nil {
			return round{}, err
		}
		return summarise(slices.Concat(latencies...), time.Since(start)), nil
	}, err
}
