//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	defaultLimit = 50 // requests a second
	floodRate    = 100 * defaultLimit
	// floodConnections exceeds the number of requests that the proxy holds for one user.
	floodConnections = 1500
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
	printHeader("quiet user", "p50 ms", "p99 ms", "p99 ÷ alone", "core busy %", "peak MiB")
	for _, s := range scores {
		printRow(s.name, median(s.p50Millis), median(s.p99Millis), median(s.p99Millis)/median(scores[0].p99Millis),
			median(s.busy), s.mebibytes("VmHWM"))
	}
	fmt.Printf("\nThe flood reached %.0f requests a second, against a limit of %d.\n", median(rates[1:]), defaultLimit)
	return nil
}

// duringFlood runs quiet once the flood has opened its connections and is being refused.
func (b *bench) duringFlood(p *proxy, token string, quiet load, length time.Duration) (r round, rate float64, err error) {
	client := b.client(&http.Transport{MaxConnsPerHost: floodConnections})
	defer client.CloseIdleConnections()
	ctx, stop := context.WithCancel(b.ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(floodConnections)
	var answered, refused atomic.Int64
	send := func() error {
		_, err := exchange(client, b.request(http.MethodGet, p.url(serverPath), token, nil).WithContext(ctx), http.StatusOK, io.Discard)
		answered.Add(1)
		if refusal, ok := errors.AsType[statusError](err); ok && refusal.status == http.StatusTooManyRequests {
			refused.Add(1)
		} else if ctx.Err() == nil {
			return err
		}
		return nil
	}
	group.Go(func() error {
		for start, sent := time.Now(), 0; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			for ; float64(sent) < floodRate*time.Since(start).Seconds(); sent++ {
				group.TryGo(send) // with no connection free, the request is dropped
			}
		}
		return nil
	})
	for giveUp := time.Now().Add(time.Minute); refused.Load() < floodRate && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			stop()
			return r, 0, errors.Join(errors.New("the flood is not being refused"), group.Wait())
		}
	}
	answered.Store(0)
	r, err = quiet(length)
	rate = float64(answered.Load()) / r.elapsed.Seconds()
	stop()
	return r, rate, errors.Join(err, group.Wait())
}
