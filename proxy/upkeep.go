package proxy

import (
	"context"
	"time"

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
)

func (p *Proxy) startUpkeep() {
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	every := func(period time.Duration, job func() (rest time.Duration)) {
		p.upkeep.Go(func() {
			for wait := period; ; wait = max(period, job()) {
				select {
				case <-ctx.Done():
					return
				case <-time.After(wait):
				}
			}
		})
	}
	storeUp := p.checkStore(ctx, true)
	p.catalogs.sync(ctx)
	every(time.Second, func() time.Duration {
		storeUp = p.checkStore(ctx, storeUp)
		return 0
	})
	every(10*time.Second, func() time.Duration {
		p.limits.sweep()
		p.current.Load().transport.Sweep()
		return 0
	})
	if p.options.Config.AdminListen == config.AdminOff {
		return
	}
	every(time.Second, func() time.Duration {
		started := time.Now()
		if err := p.guard.Report(ctx); err != nil && ctx.Err() == nil {
			p.options.Log.Error("cannot read every account in the store", "error", err)
			return 10 * time.Second
		}
		// However many accounts there are, counting them takes a small share of the time.
		if _, shared := p.options.Store.(store.Buckets); shared {
			return min(1000*time.Since(started), 5*time.Minute) // every replica asks the one server
		}
		return 100 * time.Since(started)
	})
}

func (p *Proxy) checkStore(ctx context.Context, wasUp bool) bool {
	refounded, err := p.guard.Upkeep(ctx)
	switch {
	case err != nil && wasUp:
		p.options.Log.Error("the store is down: only passwords that this process has seen accepted are sent", "error", err)
	case err == nil && !wasUp:
		p.options.Log.Info("the store is back")
	}
	if err != nil {
		p.options.Metrics.StoreUp.Set(0)
		return false
	}
	p.options.Metrics.StoreUp.Set(1)
	if refounded || !wasUp {
		p.catalogs.sync(ctx)
	}
	return true
}
