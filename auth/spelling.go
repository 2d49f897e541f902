package auth

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Spelling is an account as one login names it: by ID, or by Name and one of the domain's fields.
type Spelling struct {
	ID         string `json:"id,omitempty"`
	Name       string `json:"name,omitempty"`
	DomainID   string `json:"domain_id,omitempty"`
	DomainName string `json:"domain_name,omitempty"`
}

// spellingOf picks the fields that Keystone would: a name beats an id.
func spellingOf(user keystone.Entity) Spelling {
	switch {
	case user.Name == "":
		return Spelling{ID: user.ID}
	case user.Domain.Name == "":
		return Spelling{Name: user.Name, DomainID: user.Domain.ID}
	}
	return Spelling{Name: user.Name, DomainName: user.Domain.Name}
}

func (s Spelling) String() string {
	if s.Name == "" {
		return s.ID
	}
	return s.Name + "@" + cmp.Or(s.DomainName, s.DomainID)
}

// key names the record. It leaves out the domain, since only a token can tell
// whether a domain's id and a domain's name are the same one.
func (s Spelling) key() string {
	if s.Name == "" {
		return "id:" + fold(s.ID)
	}
	return "name:" + fold(s.Name)
}

// fold maps together all that MySQL's collations or an LDAP server may take for
// equal. It errs toward more. Keys are made with it, so a change needs a migration.
func fold(text string) string {
	var folded strings.Builder
	last := rune(0)
	for _, c := range norm.NFKD.String(text) {
		if unicode.In(c, unicode.M, unicode.Z, unicode.Cc, unicode.Cf) {
			continue
		}
		for _, letter := range baseLetters(unicode.ToLower(unicode.ToUpper(c))) {
			// One collation has ß = s, another ß = ss.
			if letter != 's' || last != 's' {
				folded.WriteRune(letter)
			}
			last = letter
		}
	}
	return folded.String()
}

// baseLetters spells the letters that have no decomposition as collations do.
func baseLetters(c rune) string {
	switch {
	case c == 'ß':
		return "s"
	case c == 'æ':
		return "ae"
	case c == 'œ':
		return "oe"
	case c == 'ø':
		return "o"
	case c == 'đ' || c == 'ð':
		return "d"
	case c == 'ł':
		return "l"
	case c == 'ħ':
		return "h"
	case c >= 'ァ' && c <= 'ヶ': // katakana equals hiragana
		return string(c - 'ァ' + 'ぁ')
	case c > 0xFFFF || c == '?': // three-byte utf8 cannot tell these apart
		return "?"
	}
	return string(c)
}
