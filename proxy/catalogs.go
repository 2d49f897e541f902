package proxy

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/catalog"
)

const storeTimeout = 2 * time.Second

// catalogs keeps the directory of endpoints in step with Keystone's answers and with the store.
type catalogs struct {
	*catalog.Directory
	onNews func()
	log    *slog.Logger

	syncs, failureLogs rate.Sometimes
	// lastLength is that of the last catalog that had to be parsed to find its end.
	lastLength atomic.Int64
}

func newCatalogs(directory *catalog.Directory, onNews func(), log *slog.Logger) *catalogs {
	return &catalogs{
		Directory: directory, onNews: onNews, log: log,
		syncs:       rate.Sometimes{Interval: 100 * time.Millisecond},
		failureLogs: rate.Sometimes{Interval: time.Second},
	}
}

func (c *catalogs) learn(ctx context.Context, grant keystone.Grant) {
	if !c.Learn(grant.Catalog) {
		return
	}
	c.sync(ctx)
	if c.onNews != nil {
		c.onNews()
	}
}

// syncUnlessRecent keeps made-up URLs from flooding the store.
func (c *catalogs) syncUnlessRecent(ctx context.Context) {
	c.syncs.Do(func() { c.sync(ctx) })
}

func (c *catalogs) sync(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := c.Sync(ctx); err != nil {
		c.failureLogs.Do(func() { c.log.Error("cannot share the catalog through the store", "error", err) })
	}
}
