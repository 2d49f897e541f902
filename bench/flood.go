//go:build bench && linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	defaultLimit = 50 // requests a second
	floodRate    = 100 * defaultLimit
	// The proxy lets about a thousand of a user's requests wait. The flood's other connections set its rate.
	waitingConnections, freeConnections = 1024, 500
)

// flood runs osproxy with its default limits. The quiet user stays just under them.
func (b *bench) flood() error {
	alone, aloneErr := b.startOsproxy("alone")
	flooded, floodedErr := b.startOsproxy("beside the flood")
	if err := errors.Join(aloneErr, floodedErr); err != nil {
		return err
	}
	var rates []float64
	scores, err := b.contest([]*proxy{alone, flooded}, func(p *proxy) (load, error) {
		quiet, err := b.goLoad(p, oneServer(), &http.Transport{}, 1, time.Second/defaultLimit)
		return func(length time.Duration) (round, error) {
			length *= 3 // the quiet user sends too little for a p99 otherwise
			if p == alone {
				return quiet(length)
			}
			r, rate, err := b.duringFlood(p, user(1+len(rates)), quiet, length)
			rates = append(rates, rate)
			return r, err
		}, err
	})
	if err != nil {
		return err
	}
	printHeader("quiet user", "p50 ms", "p99 ms", "p99 ÷ alone", "peak MiB")
	for _, s := range scores {
		printRow(s.name, median(s.p50Millis), median(s.p99Millis), median(s.p99Millis)/median(scores[0].p99Millis),
			s.mebibytes("VmHWM"))
	}
	fmt.Printf("\nThe flood drew %.0f refusals a second, against a limit of %d.\n", median(rates[1:]), defaultLimit)
	return nil
}

// duringFlood leaves the flood to wrk, so that it does not queue with the quiet client in this process.
// It starts quiet once the flood has opened its connections, and returns the refusals a second meanwhile.
func (b *bench) duringFlood(p *proxy, token string, quiet load, length time.Duration) (r round, rate float64, err error) {
	refusals := func() float64 {
		count, metricErr := b.metric(p, "osproxy_refusals_total")
		err = cmp.Or(err, metricErr)
		return count
	}
	warm := refusals() + 2*floodRate
	flooding, stop := context.WithCancel(b.ctx)
	defer stop()
	var flood errgroup.Group
	var wrong int
	flood.Go(func() error {
		defer stop()
		return b.wrk(flooding, "flood.lua", waitingConnections+freeConnections, time.Minute+length, []string{
			"-H", "X-Auth-Token: " + token, p.url(serverPath), "--", strconv.Itoa(1000 * freeConnections / floodRate),
		}, &wrong)
	})
	for refusals() < warm && err == nil && flooding.Err() == nil {
		time.Sleep(250 * time.Millisecond)
	}
	before := refusals()
	r, quietErr := quiet(length)
	rate = (refusals() - before) / r.elapsed.Seconds()
	endedEarly := flooding.Err() != nil
	stop()
	if err = errors.Join(err, quietErr, flood.Wait()); err == nil && (wrong > 0 || endedEarly) {
		err = fmt.Errorf("the flood got %d wrong answers; it ended early: %t", wrong, endedEarly)
	}
	return r, rate, err
}
