package lockout

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Account is an account at risk, as `osproxy status` shows it.
type Account struct {
	// Name is masked, and ID empty, until Keystone has confirmed that the account exists.
	Name    string   `json:"account"`
	ID      string   `json:"id,omitempty"`
	Spent   int      `json:"attempts_spent"`
	Left    int      `json:"attempts_left"`
	Holds   []Held   `json:"holds"`
	Senders []Sender `json:"clients"`
}

// Held is something that is being answered locally. Without Until it lasts until the count restarts.
type Held struct {
	What  string    `json:"what"`
	Until time.Time `json:"until,omitzero"`
}

// What can be held.
const (
	HoldRefused   = "a refused password"
	HoldNew       = "new passwords"
	HoldLost      = "passwords, after lost answers"
	HoldKnown     = "all logins from known addresses"
	HoldStrangers = "all logins from other addresses"
)

// Accounts lists a record's accounts at risk.
func (p Policy) Accounts(r *Record, now time.Time) []Account {
	p.sweep(r, now)
	r.Conceal()
	return p.accounts(r, r.spellings(), now)
}

// AtRisk lists the accounts at risk among those selected.
func (sel Selection) AtRisk() []Account { return sel.policy.accounts(sel.record, sel.named, sel.now) }

// spellings lists every spelling that has something at stake.
func (r *Record) spellings() (all []keystone.Spelling) {
	for _, each := range r.all() {
		for _, a := range each.Attempts {
			if !a.inFlight() && !a.Merged {
				all = append(all, a.Spelling)
			}
		}
	}
	for _, refusal := range r.Refusals {
		all = append(all, refusal.Spelling)
	}
	for _, guess := range r.Guesses {
		all = append(all, guess.Spelling)
	}
	return all
}

func (p Policy) accounts(r *Record, spellings []keystone.Spelling, now time.Time) (accounts []Account) {
	var listed []keystone.Spelling
	for _, s := range spellings {
		// A spelling that may be a confirmed user is shown as that user.
		if users := r.possibleUsers(s); len(users) == 1 && len(r.spent(users[0].byID())) >= len(r.spent(s)) {
			s = users[0].byID()
		}
		if slices.ContainsFunc(listed, func(other keystone.Spelling) bool {
			return r.same(s, other) || r.user(s) == nil && r.user(other) == nil && r.maybeSame(s, other)
		}) {
			continue
		}
		listed = append(listed, s)
		if account := p.account(r, s, now); account.Spent > 0 || len(account.Holds) > 0 {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

func (p Policy) account(r *Record, s keystone.Spelling, now time.Time) Account {
	spent := slices.DeleteFunc(r.spent(s), Attempt.inFlight)
	account := Account{Name: p.nameOf(r, s), Spent: len(spent), Left: max(0, p.budget()-len(spent))}
	hold := func(what string, decision Decision, reason Reason) {
		if decision.Holds(reason) {
			account.Holds = append(account.Holds, Held{what, decision.Until})
		}
	}
	untried := Try{Spelling: s, Password: "untried"}
	if user := r.user(s); user != nil {
		account.ID = user.ID
		if len(user.Addresses) > 0 {
			untried.Client.Address = user.Addresses[0]
		}
	}
	for _, refusal := range r.Refusals {
		if r.maybeSame(refusal.Spelling, s) {
			hold(HoldRefused, p.decide(r, Try{Spelling: refusal.Spelling, Password: refusal.Password, Scope: refusal.Scope}, now), AlreadyRefused)
			account.Senders = append(account.Senders, refusal.Senders...)
		}
	}
	hold(HoldNew, p.decide(r, untried, now), NoBudget)
	for _, a := range slices.Backward(spent) {
		if a.Lost {
			hold(HoldLost, p.decide(r, Try{Spelling: s, Password: a.Password}, now), Paused)
			break
		}
	}
	hold(HoldKnown, p.admit(r, s, Group{Known: true}), TooManyGuesses)
	hold(HoldStrangers, p.admit(r, s, Group{}), TooManyGuesses)
	return account
}
