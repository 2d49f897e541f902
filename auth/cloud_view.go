package auth

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
)

// cloudView is a Keystone as the store had it at one time. It never changes.
type cloudView struct {
	name  string
	store store.Store
	cloudRecord
	// thresholdElsewhere is the lowest at the other URLs.
	thresholdElsewhere int
}

func viewOf(ctx context.Context, st store.Store, name string, record cloudRecord) (*cloudView, error) {
	view := &cloudView{name: name, store: st, cloudRecord: record}
	for _, other := range record.OtherURLs {
		theirs, err := updateCloud(ctx, st, other, nil)
		if err != nil {
			return nil, err
		}
		view.thresholdElsewhere = lowest(view.thresholdElsewhere, theirs.Threshold)
	}
	return view, nil
}

// Threshold is the number of failures at which a cloud is taken to lock an account.
type Threshold struct {
	Failures int
	// Assumed says that nobody has given it, so it is the default.
	Assumed bool
}

func (t Threshold) String() string {
	if t.Assumed {
		return fmt.Sprint("an assumed lockout threshold of ", t.Failures)
	}
	return fmt.Sprint("a lockout threshold of ", t.Failures)
}

// threshold is the lowest that was given, here or at another URL. The default counts only where none was.
func (v *cloudView) threshold(settings config.Lockout) Threshold {
	here := Threshold{Failures: v.Threshold}
	switch {
	case settings.ThresholdGiven:
		here.Failures = lowest(v.Threshold, settings.Threshold)
	case v.Threshold == 0:
		here = Threshold{Failures: settings.Threshold, Assumed: true}
	}
	if lowest(here.Failures, v.thresholdElsewhere) == v.thresholdElsewhere {
		return Threshold{Failures: v.thresholdElsewhere}
	}
	return here
}

func (v *cloudView) policy(settings config.Lockout) lockout.Policy {
	return lockout.Policy{Threshold: v.threshold(settings).Failures, Duration: settings.Duration, ForgetAfter: settings.ForgetAfter, NameKey: v.NameKey}
}

// others names every other place where the Keystone's accounts may have records.
func (v *cloudView) others() []string { return append(oldSpellings(v.name), v.OtherURLs...) }

// oldSpellings has the name with a dot after its host, which earlier releases took for another cloud.
func oldSpellings(name string) []string {
	u, err := url.Parse(name)
	if err != nil || u.Host == "" {
		return nil
	}
	if _, err := netip.ParseAddr(u.Hostname()); err == nil {
		return nil
	}
	return []string{strings.Replace(name, "//"+u.Hostname(), "//"+u.Hostname()+".", 1)}
}

// readElsewhere reads the other records in which an account may have attempts. keys are those that its own record knows of.
func (v *cloudView) readElsewhere(ctx context.Context, s keystone.Spelling, keys []string) (found []*lockout.Record, err error) {
	keys = addNew(keys, s.Key())
	knownHere := len(keys)
	for i := 0; i < len(keys); i++ {
		clouds := v.others()
		if i >= knownHere { // an id and a name that only another URL has linked
			clouds = append(clouds, v.name)
		}
		for _, name := range clouds {
			r, err := readRecord(ctx, v.store.Of(name), keystone.Place(keys[i]))
			if err != nil {
				return nil, err
			}
			if r != nil {
				found, keys = append(found, r), addNew(keys, r.LinkedKeys(s)...)
			}
		}
	}
	return found, nil
}

// addNew adds the keys whose place is not among those of the list.
func addNew(list []string, keys ...string) []string {
	for _, key := range keys {
		if !slices.ContainsFunc(list, func(old string) bool { return keystone.Place(old) == keystone.Place(key) }) {
			list = append(list, key)
		}
	}
	return list
}
