//go:build bench && linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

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
	expected := p.log + ".expected"
	return func(length time.Duration) (r round, err error) {
		var wrong int
		err = b.wrk(b.ctx, "check.lua", connections, length, []string{p.url(doc.path), "--", expected, strconv.Itoa(users), doc.token},
			&r.requests, &r.elapsed, &r.p50, &r.p99, &wrong)
		if err == nil && (wrong > 0 || r.requests == 0) {
			err = fmt.Errorf("%d of %d answers were wrong", wrong, r.requests)
		}
		return r, err
	}, os.WriteFile(expected, want.plain, 0o600)
}

// wrk runs a script for length or until ctx ends, and scans the line that it prints into results.
func (b *bench) wrk(ctx context.Context, script string, connections int, length time.Duration, args []string, results ...any) error {
	cmd := exec.CommandContext(ctx, "wrk", append([]string{
		"-t1", "-c", strconv.Itoa(connections), "-d", strconv.Itoa(int(length.Seconds())), "--timeout", "60s", "-s", "bench/" + script,
	}, args...)...)
	// Interrupted, wrk reports as usual, so that is no error.
	cmd.Cancel = func() error { return cmp.Or(cmd.Process.Signal(os.Interrupt), os.ErrProcessDone) }
	output, err := cmd.CombinedOutput()
	if err == nil {
		_, line, _ := strings.Cut(string(output), "RESULT")
		_, err = fmt.Sscan(line, results...)
	}
	if err != nil {
		return fmt.Errorf("wrk: %w\n%s", err, output)
	}
	return nil
}

// goLoad is for what wrk cannot do. Each worker rests for pause between its requests.
func (b *bench) goLoad(p *proxy, doc document, transport *http.Transport, workers int, pause time.Duration) (load, error) {
	want, err := b.expect(p, doc)
	client := b.clientOf(p, transport)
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
