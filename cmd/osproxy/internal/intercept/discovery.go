package intercept

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/urls"
)

// A front end may say no for a moment, as while it restarts. So an origin is
// asked again at a later connection, after pauses that grow tenfold.
const (
	firstPause  = time.Second
	pauseGrowth = 10
)

// slowAnswer is the longest that an origin may take, and still be waited for the next time.
const slowAnswer = 3 * time.Second

// verdict is what asking an origin has shown.
type verdict int

const (
	unrelated verdict = iota
	isKeystone
	unreachable // so it is asked again at its next connection
	overloaded  // likewise
	silent      // it took the connection, and gave no answer in time
)

// discovery decides when an origin is asked whether it is a Keystone, and who waits for the answer.
// It is for those that no setting names, such as a provider block's auth_url.
type discovery struct {
	// examine adds the cloud that it finds. Its error is a refusal by the user's own proxy.
	examine  func(candidates []target) (verdict, error)
	asking   singleflight.Group
	findings cache.Cache[urls.Origin, finding]
}

type finding struct {
	verdict  verdict
	wasSlow  bool
	pause    time.Duration
	askAgain time.Time
}

func newDiscovery(examine func([]target) (verdict, error)) *discovery {
	return &discovery{examine: examine, findings: cache.New[urls.Origin, finding](maxOrigins)}
}

// await returns when as much is known of an origin as is worth waiting for.
func (d *discovery) await(ctx context.Context, candidates []target) (refusal error) {
	origin := candidates[0].origin
	before, _ := d.findings.Get(origin)
	answer := d.asking.DoChan(origin.String(), func() (any, error) {
		last, _ := d.findings.Get(origin)
		if time.Now().Before(last.askAgain) {
			return nil, nil
		}
		began := time.Now()
		found, err := d.examine(candidates)
		last.wasSlow = last.wasSlow || found != unreachable && time.Since(began) > slowAnswer
		d.findings.Set(origin, last.after(found))
		return nil, err
	})
	if before.wasSlow {
		return nil // a late find closes the tunnel
	}
	select {
	case result := <-answer:
		return result.Err
	case <-ctx.Done():
		return nil
	}
}

func (f finding) after(found verdict) finding {
	f.verdict = found
	if found != unreachable && found != overloaded {
		f.pause = max(firstPause, pauseGrowth*f.pause)
		f.askAgain = time.Now().Add(f.pause)
	}
	return f
}

// isUndecided is true of an origin that was reached, and did not say what it is.
func (d *discovery) isUndecided(origin urls.Origin) bool {
	last, _ := d.findings.Get(origin)
	return last.verdict == overloaded || last.verdict == silent
}

// examine lets a remembered find stand, whatever the origin answers today.
func (s *Server) examine(candidates []target) (verdict, error) {
	for _, to := range candidates {
		if path, age, found := s.keystones.recall(to.base()); found {
			s.foundKeystone(to.base() + path)
			if age < confirmAfter {
				return isKeystone, nil
			}
		}
	}
	found := askForKeystone(s.running, candidates)
	if found.verdict == isKeystone {
		s.keystones.remember(found.base, found.path)
		s.foundKeystone(found.base + found.path)
	}
	return found.verdict, found.refusal
}

func (s *Server) foundKeystone(root string) {
	if _, err := s.addDiscovered(root, Trust{}); err != nil {
		s.Warn(root + " is not guarded: " + err.Error())
	}
}
