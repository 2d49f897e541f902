package lockout

import (
	"slices"
	"time"
)

// facts is what a record says about one try. A zero time has always passed.
type facts struct {
	// left is the budget less the attempts spent and in flight. At 1, this try would take the kept attempt.
	left, spent int
	// accountBusy: an attempt is in flight. passwordBusy: as many are with this password as may be.
	accountBusy, passwordBusy bool

	proven, mayTrade, knownAddress, throttled bool
	// keptForProven: this try could leave another password, the proven one, with no attempt.
	keptForProven bool
	provenIdleAt  time.Time

	// refused: Keystone refused this very proof. retry: the password has met a 401 of any kind.
	refused, retry, shareSpent bool
	retryAt                    time.Time
	// onlyAttempt: nothing is spent but on this refusal. arrivedEarly: and the password has changed since.
	onlyAttempt, arrivedEarly bool
	needsProof                bool

	lostAnswer, lateFillsBudget bool
	pauseEndsAt, faultOverAt    time.Time
}

// lossPauses follow a password's first, second and further lost answers.
var lossPauses = []time.Duration{3 * time.Second, time.Minute, LateTime}

// sideBySideTime is how long after a success the proven password need not go one at a time.
const sideBySideTime = 10 * time.Second

func (p Policy) factsOf(r *Record, t Try, now time.Time) facts {
	spent := r.spent(t.Spelling)
	own := slices.DeleteFunc(slices.Clone(spent), func(a Attempt) bool { return a.Password != t.Password })
	f := facts{
		left:         p.budget() - len(spent),
		spent:        len(spent),
		accountBusy:  slices.ContainsFunc(spent, Attempt.inFlight),
		passwordBusy: slices.ContainsFunc(own, Attempt.inFlight),
		proven:       r.proven(t),
		mayTrade:     r.MayTrade(t),
		knownAddress: r.KnowsAddress(t.Spelling, t.Client.Address),
		throttled:    now.Before(r.Throttled.Add(p.Duration)),
	}
	p.findProvenOthers(&f, r, t)
	p.findLosses(&f, spent, own)
	if t.FollowUp {
		p.findFollowUps(&f, r.user(t.Spelling), spent, own)
	} else {
		p.findRefusals(&f, r, t, spent, own)
		// Within a process, logins share one proof instead.
		ours := func(a Attempt) bool { return a.inFlight() && a.Process == t.Process }
		if f.proven && now.Sub(r.user(t.Spelling).Accepted) < sideBySideTime && len(own) < p.share() && !slices.ContainsFunc(own, ours) {
			f.passwordBusy = false
		}
	}
	return f
}

// findProvenOthers counts as each proven password's own record would: a success at one URL restarts no other's count.
func (p Policy) findProvenOthers(f *facts, r *Record, t Try) {
	if f.proven {
		return
	}
	for _, home := range r.all() {
		for _, user := range home.possibleUsers(t.Spelling) {
			if user.Proven == "" || home != r && r.waivesProof(user, t.Spelling) {
				continue
			}
			if spent := len(home.spentIn(r.all(), user.byID())); spent >= p.budget()-1 {
				f.keptForProven, f.spent = true, max(f.spent, spent)
				f.provenIdleAt = later(f.provenIdleAt, user.Offered.Add(p.Duration))
			}
		}
	}
}

func (p Policy) findLosses(f *facts, spent, own []Attempt) {
	f.lateFillsBudget = count(spent, func(a Attempt) bool { return a.Pending }) >= p.budget()
	for _, a := range spent {
		f.lostAnswer = f.lostAnswer || a.Lost
	}
	// Anyone can cause a loss, so the proven password waits only for its own.
	faults := spent
	if f.proven {
		faults = own
	}
	for _, a := range faults {
		if a.Lost {
			f.faultOverAt = later(f.faultOverAt, a.At.Add(p.Duration))
		}
	}
	losses := 0
	for _, a := range own {
		if a.Lost {
			pause := min(lossPauses[min(losses, len(lossPauses)-1)], p.Duration)
			f.pauseEndsAt = later(f.pauseEndsAt, a.At.Add(pause))
			losses++
		}
	}
}

func (p Policy) findRefusals(f *facts, r *Record, t Try, spent, own []Attempt) {
	if refusal := r.refusal(t.Spelling, t.Password, t.Scope); refusal != nil {
		f.refused, f.retryAt = true, refusal.At.Add(p.Duration)
		f.onlyAttempt = len(spent) <= 1 && len(own) == len(spent)
		f.arrivedEarly = f.onlyAttempt && t.Revoked != "" && t.Revoked != t.Password
	}
	refusedInAnyScope := slices.ContainsFunc(r.Refusals, func(refusal Refusal) bool {
		return refusal.Password == t.Password && r.maybeSame(refusal.Spelling, t.Spelling)
	})
	f.retry = !f.proven && (refusedInAnyScope || slices.ContainsFunc(own, Attempt.got401))
	// The 401s of follow-ups leave room for the proof that explains them.
	f.shareSpent = count(own, func(a Attempt) bool { return !a.FollowUp }) >= p.share() || len(own) > p.share()
}

func (p Policy) findFollowUps(f *facts, user *User, spent, own []Attempt) {
	failed := count(own, Attempt.got401)
	followUps := count(own, func(a Attempt) bool { return a.FollowUp })
	// Those of the proven password go side by side, up to its share.
	if f.proven && followUps == len(own) && followUps < p.share() {
		f.passwordBusy = false
	}
	if user == nil || !user.ProvesAlone {
		// A proof might be refused for want of the passcode, so it is the last resort.
		f.needsProof = failed >= p.share() || failed > 0 && f.left <= 1 && !f.accountBusy
		return
	}
	// If it took the kept attempt and got a 401, none would be left for the proof.
	proofWouldHelp := f.left <= 1 && slices.ContainsFunc(spent, func(a Attempt) bool { return !a.inFlight() && !a.Pending })
	f.needsProof = !f.proven || failed > 0 || proofWouldHelp
}

func (a Attempt) got401() bool { return !a.inFlight() && !a.Lost }
