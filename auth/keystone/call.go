package keystone

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Kind is a sort of request that the guard must see.
type Kind int

// The kinds.
const (
	NotGuarded Kind = iota
	LoginV3
	LoginV2
	ChangeV3
	ChangeV2
	// UserUpdate checks no password, but may zero a user's count.
	UserUpdate
)

// Call is a recognised request.
type Call struct {
	Kind   Kind
	Method string
	// Path is its plain spelling below Keystone's root. This is what is
	// forwarded, so that Keystone cannot read it otherwise than the guard did.
	Path   string
	UserID string
}

// ChangesPassword reports whether the call is a user's change of their own password.
func (c Call) ChangesPassword() bool { return c.Kind == ChangeV3 || c.Kind == ChangeV2 }

// Recognise finds the requests that check a password, however a server in
// front of Keystone might come to read their decoded path.
func Recognise(method, decodedPath string) Call {
	post := strings.EqualFold(method, http.MethodPost)
	if !post && !strings.EqualFold(method, http.MethodPatch) {
		return Call{}
	}
	// Each server on the way may decode once more, and may then see a query.
	for range 3 {
		beforeQuery := decodedPath[:strings.IndexAny(decodedPath+"?", "?#\x00")]
		for _, reading := range []string{decodedPath, beforeQuery} {
			if call := recognise(post, reading); call.Kind != NotGuarded {
				return call
			}
		}
		again, err := url.PathUnescape(decodedPath)
		if err != nil || again == decodedPath {
			break
		}
		decodedPath = again
	}
	return Call{}
}

func recognise(post bool, plainPath string) Call {
	// A Python pattern's $ also matches before a final newline.
	segments := strings.Split(path.Clean("/"+strings.TrimRightFunc(plainPath, isBlank)), "/")
	last := len(segments) - 1
	endsWith := func(words ...string) bool {
		return len(segments) >= len(words) && slices.EqualFunc(segments[len(segments)-len(words):], words, func(segment, word string) bool {
			segment, _, _ = strings.Cut(segment, ";")
			return word == "*" || strings.EqualFold(strings.TrimSuffix(strings.TrimFunc(segment, isBlank), ".json"), word)
		})
	}
	switch {
	case post && endsWith("v3", "auth", "tokens"):
		return Call{LoginV3, http.MethodPost, "/v3/auth/tokens", ""}
	case post && endsWith("v2.0", "tokens"):
		return Call{LoginV2, http.MethodPost, "/v2.0/tokens", ""}
	case post && endsWith("v3", "users", "*", "password"):
		return Call{ChangeV3, http.MethodPost, "/v3/users/" + url.PathEscape(segments[last-1]) + "/password", segments[last-1]}
	case !post && endsWith("v2.0", "OS-KSCRUD", "users", "*"):
		return Call{ChangeV2, http.MethodPatch, "/v2.0/OS-KSCRUD/users/" + url.PathEscape(segments[last]), segments[last]}
	case !post && endsWith("v3", "users", "*"):
		return Call{UserUpdate, http.MethodPatch, "/v3/users/" + url.PathEscape(segments[last]), segments[last]}
	}
	return Call{}
}

func isBlank(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }
