package keystone

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Spelling is an account as one login names it: by ID, or by Name and one of the domain's fields.
type Spelling struct {
	ID         string `json:"id,omitempty"`
	Name       string `json:"name,omitempty"`
	DomainID   string `json:"domain_id,omitempty"`
	DomainName string `json:"domain_name,omitempty"`
}

// SpellingOf picks the fields that Keystone would: a name beats an id.
func SpellingOf(user Entity) Spelling {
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

// Masked has a Mask for the name or id, which may be a password typed in the wrong field.
func (s Spelling) Masked() Spelling {
	s.ID, s.Name = Mask(s.ID), Mask(s.Name)
	return s
}

// NameKey is a store's secret, without which a digest in a log cannot be tested against a word list.
type NameKey string

// Hide puts a keyed digest in the place of the name or id. It is the same for a spelling and its Masked form.
func (key NameKey) Hide(s Spelling) Spelling {
	for _, text := range []*string{&s.ID, &s.Name} {
		if *text != "" {
			mac := hmac.New(sha256.New, []byte(key))
			mac.Write([]byte(Mask(*text)))
			*text = maskPrefix + hex.EncodeToString(mac.Sum(nil)[:maskBytes])
		}
	}
	return s
}

const (
	maskPrefix = "#"
	maskBytes  = 6
)

// Mask stands for a text in the store. A word list reverses it, so what is shown is NameKey.Hide.
func Mask(text string) string {
	if text == "" || IsMask(text) {
		return text
	}
	digest := sha256.Sum256([]byte(text))
	return maskPrefix + hex.EncodeToString(digest[:maskBytes])
}

// IsMask reports whether a text has the form that Mask gives.
func IsMask(text string) bool {
	digits, prefixed := strings.CutPrefix(text, maskPrefix)
	return prefixed && len(digits) == 2*maskBytes && strings.Trim(digits, "0123456789abcdef") == ""
}

// Key leads to the account's record, and salts the passwords in it: it must never
// change. It leaves out the domain, since only a token can tell whether a
// domain's id and a domain's name are the same one.
func (s Spelling) Key() string {
	if s.Name == "" {
		return "id:" + foldLetters(s.ID)
	}
	return "name:" + foldLetters(s.Name)
}

// Place is where a key's record is stored. Keys that differ by iotas share one:
// MariaDB takes the combining mark U+0345 for an iota, and others ignore it.
func Place(key string) string { return strings.ReplaceAll(key, "ι", "") }

// Fold maps together all that MariaDB or an LDAP server may take for equal. It errs toward more.
func Fold(text string) string { return Place(foldLetters(text)) }

func foldLetters(text string) string {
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

// undecomposed spells the letters that have no decomposition as collations do.
var undecomposed = map[rune]string{'ß': "s", 'æ': "ae", 'œ': "oe", 'ø': "o", 'đ': "d", 'ð': "d", 'ł': "l", 'ħ': "h"}

func baseLetters(c rune) string {
	switch {
	case undecomposed[c] != "":
		return undecomposed[c]
	case c >= 'ァ' && c <= 'ヶ': // katakana equals hiragana
		return string(c - 'ァ' + 'ぁ')
	case c > 0xFFFF || c == '?': // three-byte utf8 cannot tell these apart
		return "?"
	}
	return string(c)
}
