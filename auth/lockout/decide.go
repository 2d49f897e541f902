package lockout

import "time"

func (p Policy) decide(r *Record, t Try, now time.Time) Decision {
	f := p.factsOf(r, t, now)
	decision := decideLogin(t, f, now)
	if t.Release != NoRelease {
		decision = decideRelease(t, f)
	}
	// The witness is the last resort.
	if decision.Action == Hold && decision.Reason != AlreadyRefused && f.mayTrade {
		decision = Decision{Action: Trade}
	}
	decision.Spent = f.spent
	return decision
}

// decideLogin applies the first rule that fits.
func decideLogin(t Try, f facts, now time.Time) Decision {
	switch {
	case f.mayTrade && t.Reuse:
		return Decision{Action: Trade}
	case t.Offline:
		return Decision{Reason: Unavailable}

	// A follow-up's 401 refuses nothing, so follow-ups must not pile up.
	case t.FollowUp && f.needsProof:
		return Decision{Action: ProveFirst}
	case f.passwordBusy:
		return Decision{Action: Wait}

	// A refused password is tried again later, within its share, and never with the kept attempt.
	case f.refused && (f.shareSpent || f.left <= 1):
		return Decision{Reason: AlreadyRefused}
	case f.refused && now.Before(f.retryAt) && !f.arrivedEarly:
		return Decision{Reason: AlreadyRefused, Until: f.retryAt, AskWitness: f.onlyAttempt}

	// The budget. An attempt in flight may succeed and bring it back, or be lost.
	case f.left <= 1 && f.accountBusy:
		return Decision{Action: Wait}
	case f.left <= 0:
		return Decision{Reason: NoBudget}
	case f.retry && (f.shareSpent || f.left == 1):
		return Decision{Reason: NoBudget}
	case f.keptForProven && !f.knownAddress:
		return Decision{Reason: NoBudget}
	case f.keptForProven && now.Before(f.provenIdleAt):
		return Decision{Reason: NoBudget, Until: f.provenIdleAt}

	// Lost answers.
	case f.left == 1 && now.Before(f.faultOverAt):
		return Decision{Reason: Paused, Until: f.faultOverAt}
	case now.Before(f.pauseEndsAt):
		return Decision{Reason: Paused, Until: f.pauseEndsAt}
	case (f.lostAnswer || f.left == 1) && t.Canary == NoCanary:
		return Decision{Action: CanaryFirst}
	case t.Canary == CanaryUnanswered:
		return Decision{Reason: Silent}

	// A cloud that limits logins gets one request for each.
	case t.MaySkipProof && f.throttled && f.proven:
		return Decision{Action: SkipProof}
	}
	return Decision{Action: Send}
}

// decideRelease knows no hold but the budget.
func decideRelease(t Try, f facts) Decision {
	switch {
	case t.Offline:
		return Decision{Reason: Unavailable}
	case f.accountBusy:
		return Decision{Action: Wait}
	case (f.left <= 1 || f.keptForProven) && !f.knownAddress && !t.Loopback:
		return Decision{Reason: UnknownAddress}
	case f.left <= 0 && t.Release != ReleaseConfirmed:
		return Decision{Reason: Unconfirmed}
	}
	return Decision{Action: Send, waivesLate: f.lateFillsBudget}
}
