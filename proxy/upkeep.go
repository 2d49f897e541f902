package proxy

import (
	"context"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/urls"
)

const (
	storeCheckPeriod = time.Second
	pinCheckPeriod   = time.Second
	sweepPeriod      = 10 * time.Second
)

// startUpkeep starts the work that no request calls for. Close ends it.
func (p *Proxy) startUpkeep() {
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	storeUp := p.checkStore(ctx, true)
	p.warnOfStore(ctx)
	p.fillStore(ctx)
	p.repeat(ctx, storeCheckPeriod, func() time.Duration {
		storeUp = p.checkStore(ctx, storeUp)
		return storeCheckPeriod
	})
	p.repeat(ctx, sweepPeriod, func() time.Duration {
		p.limits.sweep()
		return sweepPeriod
	})
	p.watchPins(ctx)
	if p.options.Config.AdminListen != config.AdminOff {
		p.repeat(ctx, time.Second, func() time.Duration { return p.countAccounts(ctx) })
	}
}

// watchPins ends the kept connections when a pin changes, since they were verified by the old ones.
func (p *Proxy) watchPins(ctx context.Context) {
	pins := pki.PinsFor(p.options.Config)
	known := pins.Digest()
	p.repeat(ctx, pinCheckPeriod, func() time.Duration {
		if digest := pins.Digest(); digest != known {
			known = digest
			p.current.Load().transport.Close()
		}
		return pinCheckPeriod
	})
}

// repeat runs job after first, and then again after each pause that it returns.
func (p *Proxy) repeat(ctx context.Context, first time.Duration, job func() (pause time.Duration)) {
	p.upkeep.Go(func() {
		for pause := first; ; pause = job() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	})
}

// countAccounts updates the metrics of accounts. However many there are, its
// pause leaves that a small share of the time.
func (p *Proxy) countAccounts(ctx context.Context) (pause time.Duration) {
	started := time.Now()
	if err := p.guard.Report(ctx); err != nil && ctx.Err() == nil {
		p.options.Log.Error("cannot read every account in the store", "error", err)
		return 10 * time.Second
	}
	pause = 100 * time.Since(started)
	if p.options.Store.Buckets() != nil {
		pause = min(10*pause, 5*time.Minute) // every replica asks the one server
	}
	return max(pause, time.Second)
}

func (p *Proxy) checkStore(ctx context.Context, wasUp bool) (up bool) {
	log, gauge := p.options.Log, p.options.Metrics.StoreUp
	emptied, err := p.guard.Upkeep(ctx)
	if err != nil {
		if wasUp {
			log.Error("the store is down: no password is sent, and only logins with a witness are served", "error", err)
		}
		gauge.Set(0)
		return false
	}
	if !wasUp {
		log.Info("the store is back")
	}
	gauge.Set(1)
	if emptied || !wasUp {
		p.fillStore(ctx)
	}
	return true
}

// fillStore writes what a new or emptied store lacks.
func (p *Proxy) fillStore(ctx context.Context) {
	p.catalogs.sync(ctx)
	cfg := p.options.Config
	if err := store.Register(ctx, p.options.Store, urls.KeystoneName(cfg.Upstream.AuthURL), !cfg.Private); err != nil {
		p.options.Log.Debug("cannot list the cloud in the store", "error", err) // checkStore reports an outage
	}
}

func (p *Proxy) warnOfStore(ctx context.Context) {
	if health, err := p.options.Store.Health(ctx); err == nil && health.Warning != "" {
		p.options.Log.Warn("the store is not set up safely", "cause", health.Warning)
	}
}
