package lockout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

const (
	duration = 30 * time.Minute
	home     = "10.0.0.1"
	abroad   = "203.0.113.9"
)

var (
	bob      = keystone.Entity{ID: "id1", Name: "bob", Domain: keystone.Domain{ID: "default", Name: "Default"}}
	namesake = keystone.Entity{ID: "id2", Name: "bob", Domain: keystone.Domain{ID: "d2", Name: "Other"}}
	byName   = keystone.Spelling{Name: "bob", DomainName: "Default"}
	epoch    = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
)

// account is one user of the model Keystone. Its count never decays.
type account struct {
	keystone.Entity
	password Hash
	failures int
	// cloned marks a user of another Keystone, which is behind every URL but the first.
	cloned bool
	// waived is set once a confirmed release has taken lost attempts off the record.
	waived bool
}

// message is a password on its way to the model, or its answer on the way back.
type message struct {
	try   Try
	url   int
	began Decision
	// wrongScope makes the answer a 401 even to the right password.
	wrongScope bool
	checked    bool
	outcome    Outcome
	user       keystone.Entity
	// expires is set once its answer is lost: Keystone may check it until then.
	expires time.Time
}

// world is the real policy in front of a model Keystone.
type world struct {
	policy Policy
	// records has one for each of the Keystone's URLs, and url is the one that clients use now.
	records  []Record
	url      int
	accounts []account
	messages []message
	now      time.Time
	serial   int

	storeDown bool
	// outage loses every answer, a canary's too.
	outage bool
	// readEarly is Elsewhere as the next login, at the last URL, has read it already.
	readEarly []*Record
	// witness is the password of the latest proof for bob, and revoked says that his password has changed since.
	witness Hash
	revoked bool

	history []string
	// broken is the first promise that did not hold.
	broken string
}

func newWorld(threshold int) *world {
	return &world{
		policy: Policy{Threshold: threshold, Duration: duration}, now: epoch, records: make([]Record, 1),
		accounts: []account{{Entity: bob, password: "right"}, {Entity: namesake, password: "theirs"}},
	}
}

func (w *world) record() *Record { return &w.records[w.url] }

func (r *Record) clone() Record {
	c := *r
	c.Waivers, c.Elsewhere = slices.Clone(r.Waivers), nil
	c.Users, c.Attempts, c.Refusals, c.Guesses = slices.Clone(r.Users), slices.Clone(r.Attempts), slices.Clone(r.Refusals), slices.Clone(r.Guesses)
	for i, user := range c.Users {
		c.Users[i].Spellings, c.Users[i].Addresses = slices.Clone(user.Spellings), slices.Clone(user.Addresses)
	}
	for i, refusal := range c.Refusals {
		c.Refusals[i].Senders = slices.Clone(refusal.Senders)
	}
	return c
}

func (w *world) clone() *world {
	c := *w
	c.records = make([]Record, len(w.records))
	for url := range w.records {
		c.records[url] = w.records[url].clone()
	}
	c.accounts, c.messages, c.history = slices.Clone(w.accounts), slices.Clone(w.messages), slices.Clip(w.history)
	return &c
}

func (w *world) breaks(format string, args ...any) {
	if w.broken == "" {
		w.broken = fmt.Sprintf(format, args...)
	}
}

// resolve compares as MariaDB does.
func (w *world) resolve(url int, s keystone.Spelling) *account {
	atClone := url > 0 && w.accounts[len(w.accounts)-1].cloned
	for i, a := range w.accounts {
		if a.cloned != atClone {
			continue
		}
		inDomain := strings.EqualFold(s.DomainID, a.Domain.ID) || strings.EqualFold(s.DomainName, a.Domain.Name)
		if strings.EqualFold(s.ID, a.ID) || strings.EqualFold(s.Name, a.Name) && inDomain {
			return &w.accounts[i]
		}
	}
	return nil
}

func try(password Hash) Try {
	return Try{Spelling: byName, Password: password, Client: Client{Address: home}, Canary: CanaryAnswered}
}

// elsewhere copies the records of the other URLs.
func (w *world) elsewhere() (copies []*Record) {
	for url := range w.records {
		if url != w.url {
			copies = append(copies, new(w.records[url].clone()))
		}
	}
	return copies
}

// begin does the caller's part, as the guard does. On Send the password is on its way.
func (w *world) begin(t Try) Decision {
	w.serial++
	t.ID, t.Offline = fmt.Sprint(w.serial), w.storeDown
	t.Witness = w.url == 0 && t.Spelling == byName && t.Password == w.witness && !t.FollowUp && !w.revoked
	if w.revoked {
		t.Revoked = w.witness
	}
	record, counted := w.record(), w.elsewhere()
	if w.storeDown {
		record = new(record.clone())
	}
	if w.url == len(w.records)-1 && w.readEarly != nil {
		counted = nil
		for _, r := range w.readEarly {
			counted = append(counted, new(r.clone()))
		}
		w.readEarly = nil
	}
	record.Elsewhere = counted
	defer func() { record.Elsewhere = nil }()
	if w.outage {
		t.Canary = NoCanary
	}
	decision := w.policy.Begin(record, t, w.now)
	if w.outage && decision.Action == CanaryFirst {
		t.Canary = CanaryUnanswered
		decision = w.policy.Begin(record, t, w.now)
	}
	switch {
	case decision.Action == Send && Overtaken(counted, w.elsewhere()):
		record.Settle(t, Unchecked, w.now)
		return Decision{Action: Wait}
	case decision.Action == Send:
		w.messages = append(w.messages, message{try: t, url: w.url, began: decision})
		if a := w.resolve(w.url, t.Spelling); a != nil && t.Release != ReleaseConfirmed && w.worst(a) >= w.policy.Threshold && !a.waived {
			w.breaks("%s can be locked", a)
		}
	case decision.Action == Trade:
		w.checkWitness(record, t)
	}
	return decision
}

func (w *world) checkWitness(r *Record, t Try) {
	if !t.Witness || r.user(byName).Proven != t.Password {
		w.breaks("a witness served a password that is not the proven one")
	}
	if t.Witness = false; !t.Reuse && w.policy.decide(r, t, w.now).Action != Hold {
		w.breaks("a witness served a password that was not held")
	}
}

// check is Keystone's part.
func (w *world) check(m *message) {
	m.checked, m.outcome = true, Refused
	switch a := w.resolve(m.url, m.try.Spelling); {
	case a == nil:
	case m.try.Password != a.password:
		a.failures++
	case m.wrongScope: // no such project: the password is not looked at
	default:
		a.failures, m.outcome, m.user = 0, Accepted, a.Entity
	}
}

// answer brings a message's answer back, after Keystone has checked it.
func (w *world) answer(i int) Outcome {
	if !w.messages[i].checked {
		w.check(&w.messages[i])
	}
	m := w.messages[i]
	w.messages = slices.Delete(w.messages, i, i+1)
	if !m.expires.IsZero() || w.storeDown { // nobody records it, and its heartbeat stops
		return Lost
	}
	w.records[m.url].Settle(m.try, m.outcome, w.now)
	proofForBob := m.url == 0 && m.try.Spelling == byName && !m.try.FollowUp
	switch {
	case m.outcome == Accepted:
		w.records[m.url].Accept(m.try, m.user, m.began, w.now)
		if m.began.waivesLate {
			w.resolve(m.url, m.try.Spelling).waived = true
		}
		if proofForBob {
			w.witness, w.revoked = m.try.Password, m.try.Password != w.accounts[0].password
		}
	case proofForBob && w.revoked:
		w.witness, w.revoked = "", false
	}
	return m.outcome
}

// lose gives up on a message, which Keystone may still check. If its sender has died, nobody records that.
func (w *world) lose(i int, senderDies bool) {
	m := &w.messages[i]
	if !m.expires.IsZero() {
		return
	}
	if !senderDies && !w.storeDown {
		w.records[m.url].Settle(m.try, Lost, w.now)
	}
	m.expires = w.now.Add(LateTime)
	if m.checked {
		w.messages = slices.Delete(w.messages, i, i+1)
	}
}

// wait lets time pass. A sender that is alive keeps its attempt in flight.
func (w *world) wait(d time.Duration) {
	w.now, w.readEarly = w.now.Add(d), nil
	w.messages = slices.DeleteFunc(w.messages, func(m message) bool { return !m.expires.IsZero() && !w.now.Before(m.expires) })
	for _, m := range w.messages {
		if m.expires.IsZero() {
			w.records[m.url].KeepAlive(m.try.ID, w.now)
		}
	}
}

// login is a try that is answered at once.
func (w *world) login(t Try) (decision Decision, gotIn bool) {
	decision = w.begin(t)
	if decision.Action == Send && w.outage {
		w.lose(len(w.messages)-1, false)
		return decision, false
	}
	return decision, decision.Action == Trade || decision.Action == Send && w.answer(len(w.messages)-1) == Accepted
}

func (w *world) changePassword(password Hash, inDirectory bool) {
	w.accounts[0].password = password
	if !inDirectory {
		w.accounts[0].failures, w.revoked = 0, w.witness != ""
	}
}

func (w *world) selectBob() Selection {
	w.record().Elsewhere = w.elsewhere()
	return w.policy.Select(w.record(), []keystone.Spelling{byName, {Name: "bob", DomainID: "default"}}, w.now)
}

// worst is how high an account's count may get. A message that may still be checked is as good as a failure.
func (w *world) worst(a *account) int {
	return a.failures + count(w.messages, func(m message) bool { return !m.checked && w.resolve(m.url, m.try.Spelling) == a })
}

// checkSafety checks the left half of the invariant, at each URL. begin checks the right.
func (w *world) checkSafety() {
	all := make([]*Record, len(w.records))
	for url := range all {
		all[url] = &w.records[url]
	}
	for i := range w.accounts {
		a := &w.accounts[i]
		spelling, worst := keystone.Spelling{Name: a.Name, DomainName: a.Domain.Name}, w.worst(a)
		a.waived = a.waived && worst > 0
		for url, r := range all {
			if worst == 0 || a.waived || w.resolve(url, spelling) != a {
				continue
			}
			if onRecord := len(r.spentIn(all, spelling)); worst > onRecord {
				w.breaks("Keystone may count %d for %s, with %d on record at URL %d", worst, a, onRecord, url)
			}
		}
	}
}

// calm is a copy of the world in which every fault has just ended, and the proxy has restarted.
func (w *world) calm() *world {
	c := w.clone()
	c.storeDown, c.outage = false, false
	for len(c.messages) > 0 {
		c.answer(0)
	}
	c.witness, c.revoked = "", false
	c.wait(HeartbeatTimeout + time.Second)
	return c
}

// getsInByWaiting follows each Retry-After, for as long as a limit.
func (w *world) getsInByWaiting(t Try, limit time.Duration) bool {
	for end := w.now.Add(limit); !w.now.After(end); {
		decision, gotIn := w.login(t)
		if gotIn || decision.Until.IsZero() {
			return gotIn
		}
		if !decision.Until.After(w.now) || decision.Until.Sub(w.now) > duration {
			w.breaks("a hold of kind %d ends in %s", decision.Reason, decision.Until.Sub(w.now))
			return false
		}
		w.wait(decision.Until.Sub(w.now))
	}
	return false
}

// checkWayOut shows that one release, in the client's shell, ends every hold.
func (w *world) checkWayOut() {
	for url := range w.records {
		c := w.calm()
		c.url = url
		right := try(c.resolve(url, byName).password)
		release := right
		release.Release, release.Loopback = ReleaseAsked, true
		c.record().ForgetGuesses()
		decision, gotIn := c.login(release)
		if decision.Holds(Unconfirmed) {
			release.Release = ReleaseConfirmed
			decision, gotIn = c.login(release)
		}
		if !gotIn {
			w.breaks("at URL %d a release with the right password got %s", url, describe(decision, c.now))
		}
		c.witness = ""
		if decision, gotIn := c.login(right); !gotIn {
			w.breaks("after a release at URL %d the right password got %s", url, describe(decision, c.now))
		}
	}
}

// checkProvenGetsIn shows that the right password neither waits nor needs a witness, wherever it has logged in.
func (w *world) checkProvenGetsIn() {
	for url := range w.records {
		if w.records[url].user(byName) == nil {
			continue
		}
		c := w.calm()
		c.url = url
		if decision, gotIn := c.login(right(c)); !gotIn {
			w.breaks("at URL %d the proven password got %s", url, describe(decision, c.now))
		}
	}
}

// checkEndsByItself shows that the right password gets in with nobody's help.
func (w *world) checkEndsByItself() {
	c := w.calm()
	if !c.getsInByWaiting(try(c.accounts[0].password), duration) {
		w.breaks("the right password is kept out (%s)", c.broken)
	}
}
