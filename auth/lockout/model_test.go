package lockout

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

var (
	depth = flag.Int("depth", 3, "events in each history of the exhaustive model check")
	walks = flag.Int("walks", 25, "random histories for each model and threshold")
)

const walkLength = 120

type event struct {
	name  string
	apply func(*world)
}

// A model is the events that may happen, and the promises that hold after each.
type model struct {
	name   string
	events []event
	check  func(*world)
}

func right(w *world) Try { return try(w.accounts[0].password) }
func stale(*world) Try   { return try("stale") }
func typo(w *world) Try  { return try(Hash(fmt.Sprint("typo", w.serial))) }

func with(base func(*world) Try, change func(*Try)) func(*world) Try {
	return func(w *world) Try {
		t := base(w)
		change(&t)
		return t
	}
}

func fromAbroad(t *Try) { t.Client.Address = abroad }
func asFollowUp(t *Try) { t.FollowUp = true }

func spelled(s keystone.Spelling) func(*Try) { return func(t *Try) { t.Spelling = s } }
func released(r Release) func(*Try)          { return func(t *Try) { t.Release = r } }

// Each login comes in three kinds: answered at once, left in flight, and lost.
func answered(name string, t func(*world) Try) event {
	return event{name, func(w *world) { w.login(t(w)) }}
}

func sent(name string, t func(*world) Try) event {
	return event{name + " sent", func(w *world) { w.begin(t(w)) }}
}

func lost(name string, t func(*world) Try) event {
	return event{name + " lost", func(w *world) {
		if w.begin(t(w)).Verdict == Go {
			w.lose(len(w.messages)-1, false)
		}
	}}
}

func onOldest(name string, act func(*world)) event {
	return event{name, func(w *world) {
		if len(w.messages) > 0 {
			act(w)
		}
	}}
}

func waiting(d time.Duration) event { return event{"wait " + d.String(), func(w *world) { w.wait(d) }} }

var (
	delivery = []event{
		onOldest("oldest checked", func(w *world) {
			if !w.messages[0].checked {
				w.check(&w.messages[0])
			}
		}),
		onOldest("oldest answered", func(w *world) { w.answer(0) }),
	}
	crash       = onOldest("crash", func(w *world) { w.lose(0, true) })
	storeOutage = event{"store down or up", func(w *world) { w.storeDown = !w.storeDown }}

	wrongPasscode = event{"wrong passcode", func(w *world) {
		if w.begin(with(right, asFollowUp)(w)).Verdict == Go {
			w.messages[len(w.messages)-1].wrongScope = true
			w.answer(len(w.messages) - 1)
		}
	}}
	strangers = []event{
		answered("stranger's typo", with(typo, fromAbroad)),
		sent("stranger's typo", with(typo, fromAbroad)),
		answered("stranger's typo at BOB", with(with(typo, fromAbroad), spelled(keystone.Spelling{Name: "BOB", DomainID: "default"}))),
		answered("stranger's release", with(with(typo, fromAbroad), released(ReleaseConfirmed))),
		answered("namesake", with(func(*world) Try { return try("theirs") }, spelled(keystone.Spelling{Name: "bob", DomainID: "d2"}))),
	}
)

// anything keeps the invariant, and leaves the way out open.
var anything = model{
	name: "anything",
	events: slices.Concat(delivery, strangers, []event{
		answered("right", right), sent("right", right), lost("right", right),
		answered("stale", stale), answered("typo", typo), lost("typo", typo),
		answered("namesake's typo by the domain's id", with(typo, spelled(keystone.Spelling{Name: "bob", DomainID: "d2"}))),
		sent("follow-up", with(right, asFollowUp)), wrongPasscode,
		answered("release", with(right, released(ReleaseAsked))),
		answered("release with a typo", with(typo, released(ReleaseAsked))),
		answered("confirmed release", with(right, released(ReleaseConfirmed))),
		crash, storeOutage, waiting(time.Minute), waiting(duration),
		{"helpdesk reset", func(w *world) { w.changePassword(Hash(fmt.Sprint("new", w.serial)), false) }},
		{"the directory takes the stale password", func(w *world) { w.changePassword("stale", true) }},
		{"reset through the proxy", func(w *world) {
			w.accounts[0].failures = 0
			w.record.Restart(bob, w.policy.StampAt(&w.record, w.now, w.now))
		}},
		{"release ACCOUNT", func(w *world) { w.selectBob().Release() }},
	}),
	check: func(w *world) {
		w.checkSafety()
		w.checkWayOut()
	},
}

// shortFault is any fault shorter than lockout.duration, in which only the right password is sent.
var shortFault = model{
	name: "a short fault",
	events: slices.Concat(delivery, []event{
		answered("right", right), sent("right", right), lost("right", right),
		sent("follow-up", with(right, asFollowUp)), lost("follow-up", with(right, asFollowUp)),
		crash, storeOutage, withinFault(5 * time.Second), withinFault(time.Minute), withinFault(6 * time.Minute),
		{"restart", func(w *world) { w.witness = "" }},
	}),
	check: func(w *world) {
		w.checkSafety()
		w.checkEndsByItself()
	},
}

func withinFault(d time.Duration) event {
	return event{"wait " + d.String(), func(w *world) {
		if w.now.Add(d).Before(epoch.Add(duration)) {
			w.wait(d)
		}
	}}
}

// onlyStrangers cannot keep out a user who has logged in.
var onlyStrangers = model{
	name:   "strangers",
	events: slices.Concat(delivery, strangers, []event{answered("right", right), lost("stranger's typo", with(typo, fromAbroad)), waiting(duration)}),
	check: func(w *world) {
		w.checkSafety()
		if w.record.user(byName) != nil {
			w.checkEndsByItself()
		}
	},
}

// oneStale is a forgotten client, which cannot keep out the new password.
var oneStale = model{
	name: "one stale password",
	events: slices.Concat(delivery, []event{
		answered("stale", stale), sent("stale", stale), answered("right", right), waiting(duration),
		{"release ACCOUNT and a right login", func(w *world) { w.selectBob().Release(); w.login(right(w)) }},
	}),
	check: func(w *world) {
		w.checkSafety()
		w.checkEndsByItself()
	},
}

// starts are where histories begin. Those near the budget let a short history reach its end.
func starts(m model, threshold int) []*world {
	fresh, known := newWorld(threshold), newWorld(threshold)
	known.login(right(known))
	known.history = []string{"right"}
	nearBudget := known.clone()
	for range threshold - 3 { // two attempts are left
		nearBudget.login(with(typo, fromAbroad)(nearBudget))
		nearBudget.history = append(nearBudget.history, "stranger's typo")
	}
	switch m.name {
	case onlyStrangers.name:
		return []*world{known, nearBudget}
	case oneStale.name:
		return []*world{fresh, known}
	}
	return []*world{fresh, known, nearBudget}
}

func (m model) step(t *testing.T, w *world, e event) {
	t.Helper()
	w.history = append(w.history, e.name)
	e.apply(w)
	m.check(w)
	if w.broken != "" {
		t.Fatalf("threshold %d: %s, after:\n%s", w.policy.Threshold, w.broken, strings.Join(w.history, "; "))
	}
}

func (m model) explore(t *testing.T, from *world, depth int) (histories int) {
	t.Helper()
	if depth == 0 {
		return 1
	}
	for _, e := range m.events {
		w := from.clone()
		m.step(t, w, e)
		histories += m.explore(t, w, depth-1)
	}
	return histories
}

func eachModel(t *testing.T, run func(t *testing.T, m model, threshold int)) {
	for _, m := range []model{anything, shortFault, onlyStrangers, oneStale} {
		t.Run(m.name, func(t *testing.T) {
			for _, threshold := range []int{3, 5, 10} {
				run(t, m, threshold)
			}
		})
	}
}

func TestModelInEveryShortHistory(t *testing.T) {
	eachModel(t, func(t *testing.T, m model, threshold int) {
		histories := 0
		for _, start := range starts(m, threshold) {
			histories += m.explore(t, start, *depth)
		}
		t.Logf("threshold %d: %d histories", threshold, histories)
	})
}

func TestModelInLongRandomHistories(t *testing.T) {
	eachModel(t, func(t *testing.T, m model, threshold int) {
		worst := 0
		for seed := range *walks {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(threshold)))
			from := starts(m, threshold)
			w := from[seed%len(from)]
			// A walk that lacks some events gets further with the others.
			events := slices.DeleteFunc(slices.Clone(m.events), func(event) bool { return random.IntN(3) == 0 })
			events = append(events, delivery...)
			for range walkLength {
				m.step(t, w, events[random.IntN(len(events))])
				worst = max(worst, w.accounts[0].failures)
			}
		}
		if m.name == anything.name && worst < threshold-1 {
			t.Errorf("threshold %d: the walks prove little, with a worst count of %d", threshold, worst)
		}
	})
}
