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
	// risked is set from a confirmed locking attempt, which suspends the invariant.
	risked bool
}

// message is a password on its way to the model, or its answer on the way back.
type message struct {
	try   Try
	began time.Time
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
	policy   Policy
	record   Record
	accounts []account
	messages []message
	now      time.Time
	serial   int

	storeDown bool
	// witness is the password of the latest proof for bob, and revoked says that his password has changed since.
	witness Hash
	revoked bool

	history []string
	// broken is the first promise that did not hold.
	broken string
}

func newWorld(threshold int) *world {
	return &world{
		policy: Policy{Threshold: threshold, Duration: duration}, now: epoch,
		accounts: []account{{Entity: bob, password: "right"}, {Entity: namesake, password: "theirs"}},
	}
}

func (r *Record) clone() Record {
	c := *r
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
	c.record, c.accounts, c.messages, c.history = w.record.clone(), slices.Clone(w.accounts), slices.Clone(w.messages), slices.Clip(w.history)
	return &c
}

func (w *world) breaks(format string, args ...any) {
	if w.broken == "" {
		w.broken = fmt.Sprintf(format, args...)
	}
}

// resolve compares as MariaDB does.
func (w *world) resolve(s keystone.Spelling) *account {
	for i, a := range w.accounts {
		inDomain := strings.EqualFold(s.DomainID, a.Domain.ID) || strings.EqualFold(s.DomainName, a.Domain.Name)
		if strings.EqualFold(s.ID, a.ID) || strings.EqualFold(s.Name, a.Name) && inDomain {
			return &w.accounts[i]
		}
	}
	return nil
}

func try(password Hash) Try {
	return Try{Spelling: byName, Password: password, Client: Client{Address: home}, Probe: ProbeAnswered}
}

// begin asks the policy, as the guard does. On Go the password is on its way.
func (w *world) begin(t Try) Decision {
	w.serial++
	t.ID, t.Offline = fmt.Sprint(w.serial), w.storeDown
	t.Witness = t.Spelling == byName && t.Password == w.witness && !t.FollowUp && !w.revoked
	if w.revoked {
		t.Revoked = w.witness
	}
	record := &w.record
	if w.storeDown {
		record = new(w.record.clone())
	}
	decision := w.policy.Begin(record, t, w.now)
	switch decision.Verdict {
	case Go:
		w.messages = append(w.messages, message{try: t, began: record.Stamp})
		if a := w.resolve(t.Spelling); a != nil && t.Release == ReleaseConfirmed && len(record.spent(t.Spelling)) >= w.policy.Threshold {
			a.risked = true
		}
	case Trade:
		if !t.Witness || record.user(byName).Proven != t.Password {
			w.breaks("a witness served a password that is not the proven one")
		}
	}
	return decision
}

// check is Keystone's part.
func (w *world) check(m *message) {
	m.checked, m.outcome = true, Refused
	switch a := w.resolve(m.try.Spelling); {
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
	if !m.expires.IsZero() || w.storeDown { // nobody records it, and its lease runs out
		return Lost
	}
	w.policy.Settle(&w.record, m.try, m.outcome, w.now)
	proofForBob := m.try.Spelling == byName && !m.try.FollowUp
	switch {
	case m.outcome == Accepted:
		w.policy.Accept(&w.record, m.try, m.user, m.began, w.now)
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
		w.policy.Settle(&w.record, m.try, Lost, w.now)
	}
	m.expires = w.now.Add(LateTime)
	if m.checked {
		w.messages = slices.Delete(w.messages, i, i+1)
	}
}

// wait lets time pass. A sender that is alive renews its lease.
func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	w.messages = slices.DeleteFunc(w.messages, func(m message) bool { return !m.expires.IsZero() && !w.now.Before(m.expires) })
	for _, m := range w.messages {
		if m.expires.IsZero() {
			w.record.Renew(m.try.ID, w.now)
		}
	}
}

// login is a try that is answered at once.
func (w *world) login(t Try) (decision Decision, gotIn bool) {
	decision = w.begin(t)
	return decision, decision.Verdict == Trade || decision.Verdict == Go && w.answer(len(w.messages)-1) == Accepted
}

func (w *world) changePassword(password Hash, inDirectory bool) {
	w.accounts[0].password = password
	if !inDirectory {
		w.accounts[0].failures, w.revoked = 0, w.witness != ""
	}
}

func (w *world) selectBob() Selection {
	return w.policy.Select(&w.record, []keystone.Spelling{byName, {Name: "bob", DomainID: "default"}}, w.now)
}

// checkSafety holds the world to the invariant. A message that may still be checked is as good as a failure.
func (w *world) checkSafety() {
	for i := range w.accounts {
		a := &w.accounts[i]
		worst := a.failures
		for _, m := range w.messages {
			if !m.checked && w.resolve(m.try.Spelling) == a {
				worst++
			}
		}
		if worst == 0 {
			a.risked = false
		}
		onRecord := len(w.record.spent(keystone.Spelling{Name: a.Name, DomainName: a.Domain.Name}))
		switch {
		case a.risked:
		case worst >= w.policy.Threshold:
			w.breaks("%s can be locked", a)
		case worst > onRecord:
			w.breaks("Keystone may count %d for %s, with %d on record", worst, a, onRecord)
		}
	}
}

// calm is a copy of the world in which every fault has just ended, and the proxy has restarted.
func (w *world) calm() *world {
	c := w.clone()
	c.storeDown = false
	for len(c.messages) > 0 {
		c.answer(0)
	}
	c.witness, c.revoked = "", false
	c.wait(LeaseTime + time.Second)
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
			w.breaks("a hold of kind %d ends in %s", decision.Verdict, decision.Until.Sub(w.now))
			return false
		}
		w.wait(decision.Until.Sub(w.now))
	}
	return false
}

// checkWayOut shows that one release, in the client's shell, ends every hold.
func (w *world) checkWayOut() {
	c := w.calm()
	release := try(c.accounts[0].password)
	release.Release, release.Loopback = ReleaseAsked, true
	c.record.ForgetGuesses()
	decision, gotIn := c.login(release)
	if decision.Verdict == Unconfirmed {
		release.Release = ReleaseConfirmed
		decision, gotIn = c.login(release)
	}
	if !gotIn {
		w.breaks("a release with the right password got verdict %d", decision.Verdict)
	}
	c.witness = ""
	if decision, gotIn := c.login(try(c.accounts[0].password)); !gotIn {
		w.breaks("after a release the right password got verdict %d", decision.Verdict)
	}
}

// checkEndsByItself shows that the right password gets in with nobody's help.
func (w *world) checkEndsByItself() {
	c := w.calm()
	if !c.getsInByWaiting(try(c.accounts[0].password), duration) {
		w.breaks("the right password is kept out (%s)", c.broken)
	}
}
