package auth

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/cache"
)

// probes knows which domains have lately lost an answer. Each has its own
// probe, since its directory may be down alone.
type probes struct {
	lastLoss cache.Cache[string, time.Time]
	running  singleflight.Group
}

// orDefault stands in for the domain of an id that has not been linked.
func orDefault(domain keystone.Domain) keystone.Domain {
	if domain == (keystone.Domain{}) {
		domain.ID = keystone.V2Domain
	}
	return domain
}

// domainKeys lists a domain's id and name, either of which a login may give.
func domainKeys(domain keystone.Domain) (keys []string) {
	domain = orDefault(domain)
	for _, text := range []string{domain.ID, domain.Name} {
		if text != "" {
			keys = append(keys, keystone.Fold(text))
		}
	}
	return keys
}

func (p *probes) noteLoss(domain keystone.Domain) {
	for _, key := range domainKeys(domain) {
		p.lastLoss.Set(key, time.Now())
	}
}

func (p *probes) noteAnswer(domain keystone.Domain) {
	for _, key := range domainKeys(domain) {
		p.lastLoss.Delete(key)
	}
}

// isSilent lapses, so that one user's lost answer cannot hold a domain for good.
func (p *probes) isSilent(domain keystone.Domain) bool {
	for _, key := range domainKeys(domain) {
		if lost, ok := p.lastLoss.Get(key); ok && time.Since(lost) < lockout.LateTime {
			return true
		}
	}
	return false
}

// probe checks that Keystone answers logins for a domain. Logins that overlap share one.
func (f *flow) probe(ctx context.Context, domain keystone.Domain) (lockout.Probe, error) {
	probes, client := f.guard.probes, f.client()
	v2 := f.login.Kind == keystone.LoginV2 || f.login.Kind == keystone.ChangeV2
	answered := probes.running.DoChan(domainKeys(domain)[0], func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
		defer cancel()
		probe := lockout.ProbeOf(client.Probe(ctx, orDefault(domain), v2))
		if probe == lockout.ProbeAnswered {
			probes.noteAnswer(domain)
		}
		return probe, nil
	})
	var giveUp <-chan time.Time
	if f.witness.isUsable() {
		giveUp = time.After(shortPause)
	}
	select {
	case result := <-answered:
		return result.Val.(lockout.Probe), nil
	case <-giveUp:
		return lockout.ProbeUnanswered, nil
	case <-ctx.Done():
		return lockout.NotProbed, ctx.Err()
	}
}
