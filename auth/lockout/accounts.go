package lockout

import (
	"cmp"
	"slices"

	"github.com/osproxy/osproxy/auth/keystone"
)

// A record has every account of one name, in any domain and any spelling.
// This file says which spellings are, or may be, one account.

// goesBy reports whether a spelling is known to be this user.
func (u *User) goesBy(s keystone.Spelling) bool {
	if s.Name == "" && s.ID == u.ID {
		return true
	}
	inDomain := s.DomainID == u.Domain.ID && s.DomainID != "" || s.DomainName == u.Domain.Name && s.DomainName != ""
	return s.Name == u.Name && inDomain || slices.Contains(u.Spellings, s)
}

func (u *User) byID() keystone.Spelling { return keystone.Spelling{ID: u.ID} }

// user returns whom a spelling is known to be, if anyone.
func (r *Record) user(s keystone.Spelling) *User {
	for i := range r.Users {
		if r.Users[i].goesBy(s) {
			return &r.Users[i]
		}
	}
	return nil
}

// Entity is all that is known of the user that a spelling names.
func (r *Record) Entity(s keystone.Spelling) keystone.Entity {
	if user := r.user(s); user != nil {
		return user.Entity
	}
	return keystone.Entity{ID: s.ID}
}

// same reports whether two spellings are known to be one account.
func (r *Record) same(a, b keystone.Spelling) bool {
	return a == b || r.user(a) != nil && r.user(a) == r.user(b)
}

// maybeSame reports whether two of this record's spellings could be one account.
func (r *Record) maybeSame(a, b keystone.Spelling) bool {
	if a == b {
		return true
	}
	same, known := r.sameDomain(a, b)
	return same || !known
}

// surelySame is maybeSame without the benefit of the doubt.
func (r *Record) surelySame(a, b keystone.Spelling) bool {
	same, _ := r.sameDomain(a, b)
	return same || a == b
}

// sameDomain compares two spellings' domains, which takes a name or an id for both.
func (r *Record) sameDomain(a, b keystone.Spelling) (same, known bool) {
	first, second := r.Domain(a), r.Domain(b)
	same = r.alike(first.ID, second.ID) || r.alike(first.Name, second.Name) ||
		r.alike(first.ID, second.Name) || r.alike(first.Name, second.ID)
	bothIDs, bothNames := first.ID != "" && second.ID != "", first.Name != "" && second.Name != ""
	return same, same || bothIDs || bothNames
}

// Domain is all that is known of a spelling's domain.
func (r *Record) Domain(s keystone.Spelling) keystone.Domain {
	for i := range r.Users {
		if user := &r.Users[i]; user.goesBy(s) || r.alike(s.ID, user.ID) {
			return keystone.Domain{ID: cmp.Or(s.DomainID, user.Domain.ID), Name: cmp.Or(s.DomainName, user.Domain.Name)}
		}
	}
	return keystone.Domain{ID: s.DomainID, Name: s.DomainName}
}

// alike reports whether two texts are given, and fold to the same.
func (r *Record) alike(a, b string) bool {
	return a != "" && b != "" && (a == b || r.fold(a) == r.fold(b))
}

func (r *Record) fold(text string) string {
	folded, done := r.folded[text]
	if !done {
		if r.folded == nil {
			r.folded = map[string]string{}
		}
		folded = keystone.Fold(text)
		r.folded[text] = folded
	}
	return folded
}

func (r *Record) countsAgainst(a Attempt, s keystone.Spelling) bool {
	user := r.user(s)
	if a.Merged {
		return user == nil || user.Reset.IsZero()
	}
	return r.maybeSame(a.Spelling, s) && (user == nil || !a.endedBefore(user.Reset))
}

// possibleUsers lists the confirmed users that a spelling may be.
func (r *Record) possibleUsers(s keystone.Spelling) (users []*User) {
	for i := range r.Users {
		if user := &r.Users[i]; r.maybeSame(user.byID(), s) {
			users = append(users, user)
		}
	}
	return users
}

// KnowsAddress reports whether an address has logged in to the account.
func (r *Record) KnowsAddress(s keystone.Spelling, address string) bool {
	return slices.ContainsFunc(r.possibleUsers(s), func(u *User) bool { return slices.Contains(u.Addresses, address) })
}

// proven reports whether a try has the password that Keystone last accepted.
func (r *Record) proven(t Try) bool {
	user := r.user(t.Spelling)
	return user != nil && user.Proven == t.Password
}
