package lockout

import "github.com/osproxy/osproxy/auth/keystone"

// Confirmed reports whether Keystone has shown that the record's name is an account's.
func (r *Record) Confirmed() bool { return len(r.Users) > 0 || r.Alias != "" }

// Conceal masks a name that has never logged in, since it may be a mistyped password.
// Call it before storing the record.
func (r *Record) Conceal() {
	if r.Confirmed() {
		return
	}
	r.Key = keystone.Mask(r.Key)
	r.eachSpelling(func(s *keystone.Spelling) { *s = s.Masked() })
}

// reveal undoes Conceal for a name or id that the caller knows.
func (r *Record) reveal(known keystone.Spelling) {
	for _, other := range r.Elsewhere {
		other.reveal(known)
	}
	r.eachSpelling(func(s *keystone.Spelling) {
		if keystone.IsMask(s.Name) && s.Name == keystone.Mask(known.Name) {
			s.Name = known.Name
		}
		if keystone.IsMask(s.ID) && s.ID == keystone.Mask(known.ID) {
			s.ID = known.ID
		}
	})
}

func (r *Record) revealUsers() {
	for _, user := range r.Users {
		r.reveal(keystone.Spelling{ID: user.ID, Name: user.Name})
	}
}

func (r *Record) eachSpelling(visit func(*keystone.Spelling)) {
	for i := range r.Attempts {
		visit(&r.Attempts[i].Spelling)
	}
	for i := range r.Refusals {
		visit(&r.Refusals[i].Spelling)
	}
	for i := range r.Guesses {
		visit(&r.Guesses[i].Spelling)
	}
	for i := range r.Waivers {
		visit(&r.Waivers[i].Spelling)
	}
}
