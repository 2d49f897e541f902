package lockout

import "github.com/osproxy/osproxy/auth/keystone"

// Outcome is what Keystone did with a password.
type Outcome int

// The outcomes. Lost and Refused spend an attempt.
const (
	Lost      Outcome = iota // nobody knows
	Refused                  // a 401
	Unchecked                // it was never compared
	Throttled                // the same, because of a rate limit
	Expired                  // right, but expired: the count did not move
	Accepted                 // right: the count is zero
	Changed                  // right, and replaced: the count stands if it had expired
)

// Judge says what became of a password that has left, from its answer, which is
// nil if none came. For Accepted, the grant's user is the one whose count is zero.
func Judge(call keystone.Call, answer *keystone.Answer) (Outcome, keystone.Grant) {
	outcome := outcomeOf(call, answer)
	if outcome != Accepted {
		return outcome, keystone.Grant{}
	}
	grant, _ := keystone.ReadGrant(answer.Body)
	switch {
	case grant.User.ID == "": // a maintenance page is not Keystone's word
		return Lost, keystone.Grant{}
	case grant.Trustee != "" && grant.Trustee != grant.User.ID: // it impersonates someone whose count has not moved
		grant.User = keystone.Entity{ID: grant.Trustee}
	}
	return Accepted, grant
}

func outcomeOf(call keystone.Call, answer *keystone.Answer) Outcome {
	switch {
	case answer == nil:
		return Lost
	case answer.Succeeded() && call.ChangesPassword():
		return Changed
	case answer.Succeeded() || answer.HasReceipt():
		return Accepted
	case answer.SaysExpired():
		return Expired
	}
	switch answer.Status {
	case 401:
		return Refused
	case 429:
		return Throttled
	case 400, 404, 405, 413:
		return Unchecked
	}
	// A front end may have made this of a 401, and Keystone's own 500 can follow a counted failure.
	return Lost
}

// JudgeCanary takes a canary's answer, which is nil if none came. A redirect
// or a 403 will do: some front ends put one in the place of each 401.
func JudgeCanary(answer *keystone.Answer) Canary {
	if answer == nil || answer.Status < 300 || answer.Status >= 500 || answer.Status == 408 || answer.Throttled() {
		return CanaryUnanswered
	}
	return CanaryAnswered
}
