package proxy

import (
	"context"
	"time"

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
)

const storeTimeout = 2 * time.Second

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
	p.syncCatalog(ctx)
	every(time.Second, func() time.Duration {
		storeUp = p.checkStore(ctx, storeUp)
		return 0
	})
	every(10*time.Second, func() time.Duration {
		p.limiter.Sweep()
		p.seats.Sweep()
		p.current.Load().transport.Sweep()
		return 0
	})
	if p.current.Load().AdminListen == config.AdminOff {
		return
	}
	every(time.Second, func() time.Duration {
		started := time.Now()
		if err := p.guard.Report(ctx); err != nil && ctx.Err() == nil {
			p.log.Error("cannot read every account in the store", "error", err)
			return 10 * time.Second
		}
		// However many accounts there are, counting them takes a small share of the time.
		if _, shared := p.store.(store.Buckets); shared {
			return min(1000*time.Since(started), 5*time.Minute) // every replica asks the one server
		}
		return 100 * time.Since(started)
	})
}

func (p *Proxy) checkStore(ctx context.Context, wasUp bool) bool {
	refounded, err := p.guard.Upkeep(ctx)
	switch {
	case err != nil && wasUp:
		p.log.Error("the store is down: only passwords that this process has seen accepted are sent", "error", err)
	case err == nil && !wasUp:
		p.log.Info("the store is back")
	}
	if err != nil {
		p.metrics.StoreUp.Set(0)
		return false
	}
	p.metrics.StoreUp.Set(1)
	if refounded || !wasUp {
		p.syncCatalog(ctx)
	}
	return true
}

func (p *Proxy) syncCatalog(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := p.directory.Sync(ctx); err != nil {
		p.failureLogs.Do(func() { p.log.Error("cannot share the catalog through the store", "error", err) })
	}
}
