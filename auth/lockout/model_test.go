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
	// starts are where its histories begin.
	starts []func(*world)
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

func fromAbroad(t *Try)         { t.Client.Address = abroad }
func fromAnotherProcess(t *Try) { t.Process = "another" }
func asFollowUp(t *Try)         { t.FollowUp = true }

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
		if w.begin(t(w)).Action == Send {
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
	restart     = event{"restart", func(w *world) { w.witness = "" }}
	sideBySide  = sent("right from another process", with(right, fromAnotherProcess))
	storeOutage = event{"store down or up", func(w *world) { w.storeDown = !w.storeDown }}

	wrongPasscode = event{"wrong passcode", func(w *world) {
		if w.begin(with(right, asFollowUp)(w)).Action == Send {
			w.messages[len(w.messages)-1].wrongScope = true
			w.answer(len(w.messages) - 1)
		}
	}}
	resetThroughProxy = event{"reset through the proxy", func(w *world) {
		w.resolve(w.url, byName).failures = 0
		w.record().Restart(bob, w.record().StampAt(w.now, w.now), w.now)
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
	name:   "anything",
	starts: []func(*world){fresh, known, leaving(2)},
	events: slices.Concat(delivery, strangers, []event{
		answered("right", right), sent("right", right), lost("right", right), sideBySide,
		answered("stale", stale), answered("typo", typo), lost("typo", typo),
		answered("namesake's typo by the domain's id", with(typo, spelled(keystone.Spelling{Name: "bob", DomainID: "d2"}))),
		sent("follow-up", with(right, asFollowUp)), wrongPasscode,
		answered("release", with(right, released(ReleaseAsked))),
		answered("release with a typo", with(typo, released(ReleaseAsked))),
		answered("confirmed release", with(right, released(ReleaseConfirmed))),
		crash, storeOutage, waiting(time.Minute), waiting(duration),
		{"helpdesk reset", func(w *world) { w.changePassword(Hash(fmt.Sprint("new", w.serial)), false) }},
		{"the directory takes the stale password", func(w *world) { w.changePassword("stale", true) }},
		resetThroughProxy,
		{"release ACCOUNT", func(w *world) { w.selectBob().Release() }},
	}),
	check: func(w *world) {
		w.checkSafety()
		w.checkWayOut()
	},
}

// shortFault is any fault shorter than lockout.duration, in which only the right password is sent.
var shortFault = model{
	name:   "a short fault",
	starts: []func(*world){fresh, known, leaving(2)},
	events: slices.Concat(delivery, []event{
		answered("right", right), sent("right", right), lost("right", right), sideBySide,
		sent("follow-up", with(right, asFollowUp)), lost("follow-up", with(right, asFollowUp)),
		crash, storeOutage, withinFault(5 * time.Second), withinFault(time.Minute), withinFault(6 * time.Minute),
		restart,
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

// onlyStrangers cannot even delay a user who has logged in.
var onlyStrangers = model{
	name:   "strangers",
	starts: []func(*world){known, leaving(2)},
	events: slices.Concat(delivery, strangers, []event{answered("right", right), lost("stranger's typo", with(typo, fromAbroad)), waiting(duration)}),
	check: func(w *world) {
		w.checkSafety()
		w.checkProvenGetsIn()
	},
}

// oneStale is a forgotten client, which cannot keep out the new password.
var oneStale = model{
	name:   "one stale password",
	starts: []func(*world){fresh, known},
	events: slices.Concat(delivery, []event{
		answered("stale", stale), sent("stale", stale), answered("right", right), waiting(duration),
		{"release ACCOUNT and a right login", func(w *world) { w.selectBob().Release(); w.login(right(w)) }},
	}),
	check: func(w *world) {
		w.checkSafety()
		w.checkEndsByItself()
	},
}

// outage is a Keystone that answers nothing for a while. That costs the proven password not even the kept attempt.
var outage = model{
	name:   "an outage",
	starts: []func(*world){known, leaving(2), leaving(1)},
	events: []event{
		{"outage begins or ends", func(w *world) { w.outage = !w.outage }},
		answered("right", right), answered("stranger's typo", with(typo, fromAbroad)),
		restart, waiting(5 * time.Second), waiting(duration),
	},
	check: func(w *world) {
		w.checkSafety()
		w.checkEndsByItself()
	},
}

// atLastURL has an event happen there. Any other happens at the first.
func atLastURL(e event) event {
	return event{e.name + " at the last URL", func(w *world) {
		w.url = len(w.records) - 1
		e.apply(w)
		w.url = 0
	}}
}

func atEachURL(events ...event) (all []event) {
	for _, e := range events {
		all = append(all, e, atLastURL(e))
	}
	return all
}

var earlyRead = atLastURL(event{"the next login reads the other records", func(w *world) { w.readEarly = w.elsewhere() }})

// severalURLs is one Keystone under several names, or a clone whose catalog lists the original.
var severalURLs = model{
	name:   "several URLs",
	starts: []func(*world){atURLs(2, leaving(2)), atURLs(3, spreadOut), atURLs(2, cloned)},
	events: slices.Concat(delivery, atEachURL(answered("right", right), answered("typo", typo), sent("right", right), lost("typo", typo)), []event{
		earlyRead, waiting(LateTime), atLastURL(resetThroughProxy),
		atLastURL(answered("confirmed release", with(right, released(ReleaseConfirmed)))),
		atLastURL(event{"release ACCOUNT --reset, when that is true", func(w *world) {
			if w.worst(w.resolve(w.url, byName)) == 0 {
				_ = w.selectBob().Reset()
			}
		}}),
	}),
	check: func(w *world) {
		w.checkSafety()
		w.checkWayOut()
	},
}

var strangersAtSeveralURLs = model{
	name:   "strangers at several URLs",
	starts: []func(*world){atURLs(2, leaving(2)), atURLs(2, leaving(1)), atURLs(2, knownAtBoth)},
	events: slices.Concat(delivery, []event{earlyRead, waiting(duration)}, atEachURL(
		answered("right", right), answered("stranger's typo", with(typo, fromAbroad)), lost("stranger's typo", with(typo, fromAbroad)),
	)),
	check: onlyStrangers.check,
}

func thresholdBecomes(threshold int) event {
	return event{fmt.Sprint("threshold ", threshold), func(w *world) { w.policy.Threshold = threshold }}
}

// changingThreshold keeps to the threshold of the moment, whatever was spent under another.
var changingThreshold = model{
	name:   "a changing threshold",
	starts: []func(*world){fresh, leaving(1)},
	events: slices.Concat(delivery, []event{
		thresholdBecomes(3), thresholdBecomes(5), thresholdBecomes(10), waiting(duration),
		answered("right", right), answered("stale", stale), answered("typo", typo), lost("typo", typo),
		answered("release with a typo", with(typo, released(ReleaseAsked))),
		answered("confirmed release with a typo", with(typo, released(ReleaseConfirmed))),
	}),
	check: anything.check,
}

func (w *world) happen(events ...event) {
	for _, e := range events {
		w.history = append(w.history, e.name)
		w.now = w.now.Add(time.Microsecond) // the stamps of two URLs compare only as well as the clock does
		e.apply(w)
	}
}

func fresh(*world)   {}
func known(w *world) { w.happen(answered("right", right)) }

// leaving lets a short history reach the end of the budget.
func leaving(attempts int) func(*world) {
	return func(w *world) {
		known(w)
		w.happen(slices.Repeat(strangers[:1], w.policy.budget()-attempts)...)
	}
}

func atURLs(urls int, start func(*world)) func(*world) {
	return func(w *world) {
		w.records = make([]Record, urls)
		start(w)
	}
}

// spreadOut has no success, and all but two attempts spent at a URL that no event uses.
func spreadOut(w *world) {
	w.url = 1
	w.happen(slices.Repeat(strangers[:1], w.policy.budget()-2)...)
	w.url = 0
}

func knownAtBoth(w *world) {
	w.happen(atLastURL(answered("right", right)))
	leaving(2)(w)
}

func cloned(w *world) {
	w.accounts = append(w.accounts, account{Entity: bob, password: "right", cloned: true})
	leaving(2)(w)
}

func (m model) worlds(threshold int) (worlds []*world) {
	for _, start := range m.starts {
		w := newWorld(threshold)
		start(w)
		worlds = append(worlds, w)
	}
	return worlds
}

func (m model) step(t *testing.T, w *world, e event) {
	t.Helper()
	w.happen(e)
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
	for _, m := range []model{anything, shortFault, outage, onlyStrangers, oneStale, severalURLs, strangersAtSeveralURLs, changingThreshold} {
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
		for _, start := range m.worlds(threshold) {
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
			from := m.worlds(threshold)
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
