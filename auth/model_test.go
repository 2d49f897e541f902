package auth

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// account is one user of the model Keystone. Its count never decays.
type account struct {
	keystone.Entity
	passwords []Hash // the last is current
	failures  int
}

// message is a password on its way to the model, or its answer on the way back.
type message struct {
	try       Try
	key       string
	began     time.Time
	wrongly   bool // its scope is mistyped
	delivered bool
	outcome   Outcome
	user      keystone.Entity
}

// sabotage breaks one rule.
type sabotage struct {
	oneMoreAttempt, noFolding, lostIsFree, clearsLaterFailures, releaseResets, crashForgets bool
}

// world is the real policy in front of a model Keystone, with a hostile network and careless clients.
type world struct {
	*rand.Rand
	sabotage
	policy    Policy
	threshold int
	folds     bool // as MySQL and LDAP do, and PostgreSQL does not
	accounts  []*account
	records   map[string]*Record
	flying    []*message
	now       time.Time
	serial    int
	careless  bool // for now, nobody has the right password

	accepted, worst int
}

func newWorld(seed uint64, threshold int, broken sabotage) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, uint64(threshold))), sabotage: broken, threshold: threshold, folds: seed%2 == 0,
		policy: Policy{Threshold: threshold, Duration: 30 * time.Minute}, records: map[string]*Record{}, now: time.Unix(1e9, 0),
	}
	if broken.oneMoreAttempt {
		w.policy.Threshold++
	}
	home, away := keystone.Domain{ID: "default", Name: "Default"}, keystone.Domain{ID: "d2", Name: "Other"}
	users := []keystone.Entity{{ID: "id1", Name: "bob", Domain: home}, {ID: "id2", Name: "bob", Domain: away}}
	if !w.folds {
		users = append(users, keystone.Entity{ID: "id3", Name: "BOB", Domain: home})
	}
	for _, user := range users {
		w.accounts = append(w.accounts, &account{Entity: user, passwords: []Hash{"first"}})
	}
	return w
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) resolve(s Spelling) *account {
	equal := func(given, stored string) bool {
		return given == stored || w.folds && strings.EqualFold(strings.ReplaceAll(strings.TrimRight(given, " "), "ö", "o"), stored)
	}
	for _, a := range w.accounts {
		if equal(s.ID, a.ID) || equal(s.Name, a.Name) && (equal(s.DomainID, a.Domain.ID) || equal(s.DomainName, a.Domain.Name)) {
			return a
		}
	}
	return nil
}

func (w *world) record(key string) *Record {
	if w.records[key] == nil {
		w.records[key] = &Record{}
	}
	return w.records[key]
}

func (w *world) login() {
	a := pick(w, w.accounts...)
	name := pick(w, a.Name, a.Name, a.Name, "BOB", "bob ", "böb")
	s := pick(w, Spelling{Name: name, DomainID: a.Domain.ID}, Spelling{Name: name, DomainName: a.Domain.Name},
		Spelling{Name: name, DomainName: strings.ToUpper(a.Domain.Name)})
	key := s.key()
	if w.noFolding {
		key = s.String()
	}
	if id := (Spelling{ID: a.ID}); w.record(key).user(id) != nil && w.IntN(4) == 0 {
		s = Spelling{ID: pick(w, a.ID, strings.ToUpper(a.ID))} // a token has linked it
	}
	w.serial++
	current := a.passwords[len(a.passwords)-1]
	if w.careless {
		current = Hash(fmt.Sprint("guess", w.serial))
	}
	try := Try{
		ID: strconv.Itoa(w.serial), Spelling: s, Step: pick(w, Prove, Prove, Prove, FollowUp), Probed: true,
		Password: pick(w, current, current, current, current, pick(w, a.passwords...), Hash(fmt.Sprint("typo", w.IntN(9)))),
		Client:   Client{Address: pick(w, "a", "b", "c")},
	}
	if try.Step == Prove {
		try.Scope = pick(w, "", "", "", "right", "mistyped")
	}
	if r := w.record(key); w.policy.Begin(r, try, w.now).Verdict == Go {
		w.flying = append(w.flying, &message{try: try, key: key, began: r.Stamp, wrongly: try.Scope == "mistyped" || try.Step == FollowUp && w.IntN(2) == 0})
	}
}

func (w *world) deliver(m *message) {
	m.delivered, m.outcome = true, Refused
	switch a := w.resolve(m.try.Spelling); {
	case a == nil, m.wrongly && w.IntN(2) == 0: // no such user, or no such project
	case m.try.Password != a.passwords[len(a.passwords)-1]:
		a.failures++
		w.worst = max(w.worst, a.failures)
	case m.wrongly: // no role on the project
		a.failures = 0
	default:
		a.failures, m.outcome, m.user = 0, Accepted, a.Entity
		w.accepted++
	}
}

// advance moves one message a step on, unless its sender dies.
func (w *world) advance(i int, crash bool) {
	m := w.flying[i]
	r := w.record(m.key)
	if !m.delivered && w.IntN(10) > 0 {
		if w.deliver(m); !crash {
			return
		}
	}
	w.flying = slices.Delete(w.flying, i, i+1)
	switch {
	case crash && w.crashForgets:
		r.Attempts = r.withoutAttempt(m.try.ID)
	case crash:
	case !m.delivered:
		w.policy.Settle(r, m.try, pick(w, Unchecked, Lost), w.now)
	case w.IntN(10) == 0 && w.lostIsFree:
		w.policy.Settle(r, m.try, Unchecked, w.now)
	case w.IntN(10) == 0:
		w.policy.Settle(r, m.try, Lost, w.now)
	default:
		w.policy.Settle(r, m.try, m.outcome, w.now)
		if w.clearsLaterFailures {
			m.began = r.tick(w.now)
		}
		if m.outcome == Accepted {
			r.Accept(m.try, m.user, m.began)
		}
	}
}

func (w *world) step() {
	a := pick(w, w.accounts...)
	w.careless = w.careless != (w.IntN(25) == 0)
	switch n := w.IntN(100); {
	case n < 45:
		w.login()
	case n < 85 && len(w.flying) > 0:
		w.advance(w.IntN(len(w.flying)), w.IntN(25) == 0)
	case n < 85:
	case n < 87: // a rotation or a rollback in a directory, which resets nothing
		a.passwords = append(a.passwords, pick(w, Hash(fmt.Sprint("new", w.serial)), pick(w, a.passwords...)))
	case n < 89: // an administrator's reset, seen by the proxy
		a.failures = 0
		r := w.record(spellingOf(a.Entity).key())
		r.Restart(a.Entity, r.tick(w.now))
	case n < 92:
		reset := w.IntN(3) == 0
		for _, r := range w.records {
			r.Release(func(Spelling) bool { return true }, reset || w.releaseResets)
		}
		for _, a := range w.accounts {
			if reset {
				a.failures = 0
			}
		}
	default:
		w.now = w.now.Add(pick(w, -time.Second, time.Second, 10*time.Second, 31*time.Minute, 48*time.Hour))
		for _, m := range w.flying {
			w.record(m.key).Renew(m.try.ID, w.now)
		}
	}
}

// hunt returns the first lock in many runs, and otherwise how much they covered.
func hunt(threshold int, broken sabotage) (lock string, accepted, worst int) {
	for seed := range uint64(120) {
		w := newWorld(seed, threshold, broken)
		for step := range 500 {
			if w.step(); w.worst >= threshold {
				return fmt.Sprintf("seed %d, step %d", seed, step), 0, 0
			}
		}
		accepted, worst = accepted+w.accepted, max(worst, w.worst)
	}
	return "", accepted, worst
}

func TestNoHistoryLocksAnAccount(t *testing.T) {
	t.Parallel()
	for _, threshold := range []int{3, 5, 10} {
		lock, accepted, worst := hunt(threshold, sabotage{})
		if lock != "" {
			t.Errorf("threshold %d: locked at %s", threshold, lock)
		} else if accepted < 500 || worst < threshold-2 {
			t.Errorf("threshold %d: the runs prove little: %d logins accepted, a worst count of %d", threshold, accepted, worst)
		}
	}
}

func TestEachBrokenRuleLocksAnAccount(t *testing.T) {
	t.Parallel()
	for name, broken := range map[string]sabotage{
		"one attempt more":                      {oneMoreAttempt: true},
		"spellings have budgets of their own":   {noFolding: true},
		"a lost answer spends nothing":          {lostIsFree: true},
		"a success clears overlapping failures": {clearsLaterFailures: true},
		"release forgets what is spent":         {releaseResets: true},
		"a crash frees its attempt":             {crashForgets: true},
	} {
		if !slices.ContainsFunc([]int{3, 5, 10}, func(threshold int) bool {
			lock, _, _ := hunt(threshold, broken)
			return lock != ""
		}) {
			t.Errorf("the model finds no lock when %s", name)
		}
	}
}
