package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/store"
)

// Release lifts the holds on an account, given as a name, name@domain or an id,
// and returns the accounts that it found. See Record.Release for reset.
func Release(ctx context.Context, st store.Store, p Policy, account string, reset bool) (released []string, err error) {
	// An @ may be part of the name, so each reading is tried in turn.
	readings := [][]Spelling{{{ID: account}}, {{Name: account}}}
	if at := strings.LastIndexByte(account, '@'); at > 0 {
		name, domain := account[:at], account[at+1:]
		readings = append(readings, []Spelling{{Name: name, DomainName: domain}, {Name: name, DomainID: domain}})
	}
	for _, reading := range readings {
		for key := reading[0].key(); key != "" && len(released) == 0; {
			if key, released, err = release(ctx, st, p, key, reading, reset); err != nil {
				return nil, err
			}
		}
	}
	return released, nil
}

func release(ctx context.Context, st store.Store, p Policy, key string, reading []Spelling, reset bool) (alias string, released []string, err error) {
	var ambiguous error
	err = st.Update(ctx, accountsTable, key, func(old []byte, now time.Time) ([]byte, error) {
		encoded, _, err := revise(key, old, now.UTC(), func(r *Record) {
			p.sweep(r, now)
			alias, released, ambiguous = r.Alias, nil, nil
			named := r.named(reading)
			for _, s := range named {
				if name := r.nameOf(s); !slices.Contains(released, name) {
					released = append(released, name)
				}
			}
			// Zeroing a count that Keystone has not zeroed could lock the account, so a reset takes no chances.
			together := func(a, b Spelling) bool {
				same, known := r.sameDomain(a, b)
				return a == b || same || !known && !reset
			}
			if reset && slices.ContainsFunc(named, func(s Spelling) bool { return !together(named[0], s) }) {
				ambiguous = fmt.Errorf("that may be any of %q: name one with its domain", released)
				return
			}
			r.Release(func(s Spelling) bool {
				return slices.ContainsFunc(named, func(n Spelling) bool { return together(n, s) })
			}, reset)
		})
		return encoded, err
	})
	if err == nil {
		err = ambiguous
	}
	return alias, released, err
}

// named lists the record's spellings that an operator's words stand for.
func (r *Record) named(reading []Spelling) []Spelling {
	all := r.spellings()
	for _, user := range r.Users {
		all = append(all, Spelling{ID: user.ID})
	}
	return slices.DeleteFunc(all, func(s Spelling) bool {
		who := keystone.Entity{ID: s.ID, Domain: keystone.Domain{ID: s.DomainID, Name: s.DomainName}}
		if user := r.user(s); user != nil {
			who = user.Entity
		}
		return !slices.ContainsFunc(reading, func(asked Spelling) bool {
			matches := func(asked, known string) bool { return asked == "" || r.alike(asked, known) }
			return matches(asked.ID, who.ID) && matches(asked.DomainID, who.Domain.ID) && matches(asked.DomainName, who.Domain.Name)
		})
	})
}

func (r *Record) nameOf(s Spelling) string {
	if user := r.user(s); user != nil {
		return user.String()
	}
	return s.String()
}

// ForgetUnconfirmed deletes the records of the names that Keystone has never
// confirmed, and returns how many. A real account among them loses its count.
func ForgetUnconfirmed(ctx context.Context, st store.Store) (int, error) {
	var keys []string
	err := st.Each(ctx, accountsTable, func(encoded []byte, _ time.Time) error {
		r, err := decodeRecord(encoded)
		if err == nil && len(r.Users) == 0 && r.Alias == "" {
			keys = append(keys, r.Key)
		}
		return err
	})
	for i, key := range keys {
		if err := st.Delete(ctx, accountsTable, key); err != nil {
			return i, err
		}
	}
	return len(keys), err
}
