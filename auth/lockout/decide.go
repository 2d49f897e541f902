package lockout

import "time"

func (p Policy) decide(r *Record, t Try, now time.Time) Decision {
	f := p.factsOf(r, t, now)
	if t.Release != NoRelease {
		return decideRelease(t, f)
	}
	decision := decideLogin(t, f, now)
	if held := decision.Verdict >= NoBudget; held && f.mayTrade {
		return Decision{Verdict: Trade}
	}
	return decision
}

// decideLogin applies the first rule that fits.
func decideLogin(t Try, f facts, now time.Time) Decision {
	switch {
	// The witness is safer or cheaper than the password.
	case f.mayTrade && (t.Reuse || f.throttled || f.lostLately):
		return Decision{Verdict: Trade}
	case t.Offline:
		return Decision{Verdict: Unavailable}

	// A follow-up's 401 refuses nothing, so follow-ups must not pile up.
	case t.FollowUp && f.needsProof:
		return Decision{Verdict: ProveFirst}
	case f.passwordBusy:
		return Decision{Verdict: Wait}

	// A refused password is tried again later, within its share, and never with the kept attempt.
	case f.refused && (f.shareSpent || f.left <= 1):
		return Decision{Verdict: Refuse}
	case f.refused && now.Before(f.retryAt) && !f.arrivedEarly:
		return Decision{Verdict: Refuse, Until: f.retryAt, AskWitness: f.onlyAttempt}

	// The budget. An attempt in flight may succeed and bring it back, or be lost.
	case f.left <= 1 && f.accountBusy:
		return Decision{Verdict: Wait}
	case f.left <= 0:
		return Decision{Verdict: NoBudget}
	case f.retry && (f.shareSpent || f.left == 1):
		return Decision{Verdict: NoBudget}
	case f.keptForProven && !f.knownAddress:
		return Decision{Verdict: NoBudget}
	case f.keptForProven && now.Before(f.provenIdleAt):
		return Decision{Verdict: NoBudget, Until: f.provenIdleAt}

	// Lost answers.
	case f.left == 1 && now.Before(f.faultOverAt):
		return Decision{Verdict: Paused, Until: f.faultOverAt}
	case now.Before(f.pauseEndsAt):
		return Decision{Verdict: Paused, Until: f.pauseEndsAt}
	case f.needsProbe && t.Probe == NotProbed:
		return Decision{Verdict: ProbeFirst}
	case f.needsProbe && t.Probe == ProbeUnanswered:
		return Decision{Verdict: Silent}

	// A cloud that limits logins gets one request for each.
	case t.MaySkipProof && f.throttled && f.proven:
		return Decision{Verdict: SkipProof}
	}
	return Decision{Verdict: Go}
}

// decideRelease knows no hold but the budget.
func decideRelease(t Try, f facts) Decision {
	switch {
	case t.Offline:
		return Decision{Verdict: Unavailable}
	case f.accountBusy:
		return Decision{Verdict: Wait}
	case (f.left <= 1 || f.keptForProven) && !f.knownAddress && !t.Loopback:
		return Decision{Verdict: UnknownAddress}
	case f.left <= 0 && t.Release != ReleaseConfirmed:
		return Decision{Verdict: Unconfirmed}
	}
	return Decision{Verdict: Go}
}
