//go:build bench && linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// score is a proxy's rounds.
type score struct {
	*proxy
	load                       load
	cpuMicros, perSecond, busy []float64
	p50Millis, p99Millis       []float64
}

// contest warms each proxy up and then lets them take turns, so that a slow spell of the machine hits all alike.
func (b *bench) contest(field []*proxy, prepare func(*proxy) (load, error)) ([]*score, error) {
	var scores []*score
	for _, p := range field {
		run, err := prepare(p)
		if err == nil {
			_, err = run(time.Second)
		}
		if err != nil {
			return nil, p.explain(fmt.Errorf("%s: %w", p.name, err))
		}
		scores = append(scores, &score{proxy: p, load: run})
	}
	for range b.rounds {
		for _, s := range scores {
			if err := s.play(b.roundTime); err != nil {
				return nil, s.explain(fmt.Errorf("%s: %w", s.name, err))
			}
		}
	}
	return scores, nil
}

func (s *score) play(length time.Duration) error {
	before := s.cpu()
	r, err := s.load(length)
	if err != nil {
		return err
	}
	cpu := (s.cpu() - before).Seconds()
	s.cpuMicros = append(s.cpuMicros, 1e6*cpu/float64(r.requests))
	s.perSecond = append(s.perSecond, float64(r.requests)/r.elapsed.Seconds())
	s.busy = append(s.busy, 100*cpu/r.elapsed.Seconds())
	s.p50Millis, s.p99Millis = append(s.p50Millis, millis(r.p50)), append(s.p99Millis, millis(r.p99))
	return nil
}

func millis(d time.Duration) float64 { return 1000 * d.Seconds() }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// printScores compares each proxy with the first. With size, the bytes of a request, it gives speeds in MB.
// A core that is not busy means that the load, not the proxy, set the pace.
func printScores(scores []*score, size int64) {
	first := scores[0]
	cost, pace := "CPU µs a request", "requests/s"
	if size > 0 {
		cost, pace = "MB a CPU second", "MB/s"
	}
	printHeader("proxy", cost, "CPU: "+first.name+" ÷ this", pace, "core busy %", "p50 ms", "p99 ms",
		"idle MiB", "peak MiB", "peak: "+first.name+" ÷ this")
	for _, s := range scores {
		cost, pace := median(s.cpuMicros), median(s.perSecond)
		if size > 0 {
			cost, pace = float64(size)/cost, pace*float64(size)/1e6
		}
		printRow(s.name, cost, median(first.cpuMicros)/median(s.cpuMicros), pace, median(s.busy), median(s.p50Millis), median(s.p99Millis),
			s.idleMiB, s.mebibytes("VmHWM"), first.mebibytes("VmHWM")/s.mebibytes("VmHWM"))
	}
}

func printHeader(columns ...string) {
	fmt.Printf("\n| %s |\n| --- |%s\n", strings.Join(columns, " | "), strings.Repeat(" ---: |", len(columns)-1))
}

func printRow(name string, numbers ...float64) {
	fmt.Printf("| %s |", name)
	for _, number := range numbers {
		if number >= 100 {
			fmt.Printf(" %.0f |", number)
		} else {
			fmt.Printf(" %.3g |", number)
		}
	}
	fmt.Println()
}
