package lockout

import "time"

// Decision is what to do with a Try. The zero value holds the password.
type Decision struct {
	Action Action
	// Reason is that of a Hold, and Until is when it ends by itself. A zero Until is never.
	Reason Reason
	Until  time.Time
	// AskWitness says that AlreadyRefused would end at once if the account's witness had been revoked.
	AskWitness bool
	// Spent is how many attempts counted against the account before this try.
	Spent int
	// Stamp comes after every attempt that had ended by then.
	Stamp time.Time

	// waivesLate marks a confirmed release after whose success lost answers alone would fill the budget.
	waivesLate bool
}

// Action is the caller's next step. Only Send lets a password leave.
type Action int

// The actions. After Wait and those below it, the caller asks again.
const (
	Hold        Action = iota // answer the login locally
	Send                      // send the password, once
	Trade                     // trade the witness instead
	Wait                      // for an attempt in flight
	CanaryFirst               // see that Keystone answers
	ProveFirst                // this follow-up needs a proof
	SkipProof                 // send the follow-up instead
)

// Reason is why a password is held.
type Reason int

// The reasons.
const (
	Unavailable    Reason = iota // the attempt cannot be stored
	AlreadyRefused               // Keystone has refused this password
	NoBudget                     // it could lock the account, or take the attempt that is kept for another
	TooManyGuesses               // no password is compared, right or wrong
	Paused                       // answers were lost
	Silent                       // the canary got no answer
	Unconfirmed                  // this release would be the locking attempt
	UnknownAddress               // this release is not for a stranger to make
)

// Holds reports whether the decision is a Hold for that reason.
func (d Decision) Holds(reason Reason) bool { return d.Action == Hold && d.Reason == reason }
