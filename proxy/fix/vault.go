package fix

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/internal/store"
)

const (
	table         = "kubeconfigs"
	formatVersion = 1
)

// vault keeps kubeconfigs in the store, encrypted under a key that is never there.
type vault struct {
	store   store.Store
	keyFile string
	sweeps  rate.Sometimes
}

func newVault(st store.Store, stateDir string) *vault {
	return &vault{store: st, keyFile: filepath.Join(stateDir, "kubeconfig.key"), sweeps: rate.Sometimes{Interval: time.Hour}}
}

// entry is a kubeconfig, and the request that it answers.
type entry struct {
	request  []string
	cluster  string
	text     []byte
	keepTill time.Time
}

// record is an entry as stored. It can be found and dropped without the key.
type record struct {
	Version  int       `json:"version"`
	Name     string    `json:"name"`
	Cluster  string    `json:"cluster"`
	KeepTill time.Time `json:"keep_till"`
	Sealed   []byte    `json:"sealed"`
}

// exchange returns the text kept for the offer's request, if it is in date and
// usable. Otherwise it keeps the offer. Processes that race get the same text.
func (v *vault) exchange(ctx context.Context, offer entry, usable func(last []byte) bool) (chosen []byte, err error) {
	key, err := loadKey(v.keyFile)
	if err != nil {
		return nil, err
	}
	name := key.name(offer.request)
	err = v.store.Update(ctx, table, name, func(old []byte, now time.Time) ([]byte, error) {
		var last record
		readable := json.Unmarshal(old, &last) == nil
		if last.Version > formatVersion {
			return nil, fmt.Errorf("the one on record has format %d, from a newer osproxy", last.Version)
		}
		if readable && now.Before(last.KeepTill) {
			if text, err := key.Open(nil, nil, last.Sealed, last.label(name)); err == nil && usable(text) {
				chosen = text
				return nil, nil
			}
		}
		chosen = offer.text
		next := record{Version: formatVersion, Name: name, Cluster: offer.cluster, KeepTill: offer.keepTill}
		next.Sealed = key.Seal(nil, nil, offer.text, next.label(name))
		return json.Marshal(next)
	})
	return chosen, err
}

// label binds the sealed text to its request and its date, so a writer to the store can change neither.
func (r record) label(name string) []byte { return fmt.Appendf(nil, "%s %d", name, r.KeepTill.Unix()) }

// sweep drops, now and then, what will never be returned again: the store evicts nothing.
func (v *vault) sweep(ctx context.Context) (err error) {
	v.sweeps.Do(func() {
		_, err = drop(ctx, v.store, func(r record, now time.Time) bool { return r.Version == formatVersion && !now.Before(r.KeepTill) })
	})
	return err
}

// ForgetKubeconfigs drops those kept for a cluster id, or for all if it is
// empty, whichever key they are under. It returns how many it dropped.
func ForgetKubeconfigs(ctx context.Context, st store.Store, cluster string) (int, error) {
	return drop(ctx, st, func(r record, _ time.Time) bool { return cluster == "" || strings.EqualFold(r.Cluster, cluster) })
}

func drop(ctx context.Context, st store.Store, match func(record, time.Time) bool) (int, error) {
	var damage error
	dropped, err := st.Scan(ctx, table, func(value []byte, now time.Time) (bool, error) {
		var r record
		if json.Unmarshal(value, &r) != nil || r.Name == "" {
			damage = fmt.Errorf("the store's table %q contains a damaged record, which was left there", table)
			return false, nil
		}
		return match(r, now), nil
	})
	return dropped, errors.Join(err, damage)
}
