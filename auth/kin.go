package auth

import (
	"cmp"
	"slices"

	"github.com/osproxy/osproxy/auth/keystone"
)

// goesBy reports whether a spelling is known to be this user.
func (u *User) goesBy(s Spelling) bool {
	if s.Name == "" && s.ID == u.ID {
		return true
	}
	inDomain := s.DomainID == u.Domain.ID && s.DomainID != "" || s.DomainName == u.Domain.Name && s.DomainName != ""
	return s.Name == u.Name && inDomain || slices.Contains(u.Spellings, s)
}

// user returns whom a spelling is known to be, if anyone.
func (r *Record) user(s Spelling) *User {
	for i := range r.Users {
		if r.Users[i].goesBy(s) {
			return &r.Users[i]
		}
	}
	return nil
}

// entity is all that is known of the user with a spelling's id.
func (r *Record) entity(s Spelling) keystone.Entity {
	if user := r.user(s); user != nil {
		return user.Entity
	}
	return keystone.Entity{ID: s.ID}
}

// same reports whether two spellings are known to be one account.
func (r *Record) same(a, b Spelling) bool {
	return a == b || r.user(a) != nil && r.user(a) == r.user(b)
}

// maybeSame reports whether two of this record's spellings could be one account.
func (r *Record) maybeSame(a, b Spelling) bool {
	same, known := r.sameDomain(a, b)
	return same || !known
}

// sameDomain compares two spellings' domains, which takes a name or an id for both.
func (r *Record) sameDomain(a, b Spelling) (same, known bool) {
	first, second := r.domain(a), r.domain(b)
	same = r.alike(first.ID, second.ID) || r.alike(first.Name, second.Name) ||
		r.alike(first.ID, second.Name) || r.alike(first.Name, second.ID)
	return same, same || first.ID != "" && second.ID != "" || first.Name != "" && second.Name != ""
}

// domain is all that is known of a spelling's domain.
func (r *Record) domain(s Spelling) keystone.Domain {
	for i := range r.Users {
		if user := &r.Users[i]; user.goesBy(s) || r.alike(s.ID, user.ID) {
			return keystone.Domain{ID: cmp.Or(s.DomainID, user.Domain.ID), Name: cmp.Or(s.DomainName, user.Domain.Name)}
		}
	}
	return keystone.Domain{ID: s.DomainID, Name: s.DomainName}
}

// alike reports whether two texts are given, and fold to the same.
func (r *Record) alike(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	if r.folded == nil {
		r.folded = map[string]string{}
	}
	for _, text := range [...]string{a, b} {
		if _, done := r.folded[text]; !done {
			r.folded[text] = fold(text)
		}
	}
	return r.folded[a] == r.folded[b]
}

// spent lists the attempts, ended or in flight, that Keystone may be holding against a spelling.
func (r *Record) spent(s Spelling) (attempts []Attempt) {
	user := r.user(s)
	for _, a := range r.Attempts {
		if r.maybeSame(a.Spelling, s) && (user == nil || a.inFlight() || !a.Ended.Before(user.Reset)) {
			attempts = append(attempts, a)
		}
	}
	return attempts
}

// kin lists the confirmed users that a spelling may be.
func (r *Record) kin(s Spelling) (users []User) {
	for _, u := range r.Users {
		if r.maybeSame(Spelling{ID: u.ID}, s) {
			users = append(users, u)
		}
	}
	return users
}

// familiar reports whether an address has logged in to the account.
func (r *Record) familiar(s Spelling, address string) bool {
	return slices.ContainsFunc(r.kin(s), func(u User) bool { return slices.Contains(u.Addresses, address) })
}
