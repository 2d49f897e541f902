package keystone

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxLoginBytes is Keystone's own limit on a request's body.
const MaxLoginBytes = 114688

// maxNameBytes is above what any backend stores, and keeps records small.
const maxNameBytes = 1024

// The headers that carry tokens.
const (
	ReceiptHeader      = "Openstack-Auth-Receipt"
	AuthTokenHeader    = "X-Auth-Token"
	SubjectTokenHeader = "X-Subject-Token"
)

// Login is a login or a password change, read as Keystone would.
type Login struct {
	Call
	Query  string
	Header http.Header
	Body   []byte

	original http.Header // Header, before the guard took some out

	// HasPassword is false for the methods that cannot lock an account.
	HasPassword bool
	Spelling    Spelling
	Password    string
	newPassword string
	// user and scope are as the client wrote them.
	user, scope jsontext.Value
	// PasswordOnly is set for a v3 login with no second factor and no receipt.
	PasswordOnly bool
}

// ReadLogin parses a request strictly: where parsers could disagree, as on a
// repeated key, it refuses. Its errors never quote the body.
func ReadLogin(call Call, query string, header http.Header, body []byte) (*Login, error) {
	l := &Login{Call: call, Query: query, Header: header.Clone(), original: header, Body: bytes.TrimPrefix(body, []byte("\uFEFF"))}
	if encoding := header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, errors.New("it is compressed")
	}
	if media, _, _ := mime.ParseMediaType(header.Get("Content-Type")); header.Get("Content-Type") != "" &&
		media != "application/json" && !strings.HasSuffix(media, "+json") {
		return nil, errors.New("its Content-Type is not application/json")
	}
	var err error
	switch call.Kind {
	case LoginV3:
		err = l.readV3()
	case LoginV2:
		err = l.readV2()
	default:
		err = l.readChange()
	}
	if err != nil {
		return nil, err
	}
	if !l.HasPassword {
		return l, nil
	}
	// Keystone's 401 for a bad token would pass for a wrong password, and the
	// one for an expired password is known by its English.
	l.Header.Del("Accept-Language")
	// WSGI reads X_Auth_Token as X-Auth-Token.
	maps.DeleteFunc(l.Header, func(name string, _ []string) bool { return strings.Contains(name, "_") })
	if call.Kind != ChangeV2 {
		l.Header.Del(AuthTokenHeader)
		l.Header.Del("X-Storage-Token")
		l.Header.Del("X-Service-Token")
	}
	switch s := l.Spelling; {
	case s.Name == "" && s.ID == "":
		return nil, errors.New("it names no user")
	case s.Name != "" && s.DomainID == "" && s.DomainName == "":
		return nil, errors.New("it names a user but not the user's domain (OS_USER_DOMAIN_NAME)")
	case len(s.String()) > maxNameBytes || len(Fold(s.String())) > maxNameBytes || !utf8.ValidString(s.ID):
		return nil, fmt.Errorf("its user and domain exceed %d bytes, or are not text", maxNameBytes)
	}
	return l, nil
}

func (l *Login) readV3() error {
	var request struct {
		Auth struct {
			Identity struct {
				Methods  []string `json:"methods"`
				Password struct {
					User jsontext.Value `json:"user"`
				} `json:"password"`
			} `json:"identity"`
			Scope jsontext.Value `json:"scope"`
		} `json:"auth"`
	}
	if err := decode(l.Body, &request); err != nil {
		return err
	}
	methods := request.Auth.Identity.Methods
	// Keystone knows no "Password", but a look-alike might.
	isPassword := func(method string) bool { return strings.EqualFold(strings.TrimSpace(method), "password") }
	l.HasPassword = slices.ContainsFunc(methods, isPassword)
	if !l.HasPassword {
		return nil
	}
	l.user, l.scope = request.Auth.Identity.Password.User, request.Auth.Scope
	otherMethods := slices.ContainsFunc(methods, func(method string) bool { return method != "password" })
	l.PasswordOnly = !otherMethods && l.Header[ReceiptHeader] == nil
	var user struct {
		Entity
		Password string `json:"password"`
	}
	if l.user != nil {
		if err := decode(l.user, &user); err != nil {
			return err
		}
	}
	l.Spelling, l.Password = SpellingOf(user.Entity), user.Password
	return nil
}

func (l *Login) readV2() error {
	var request struct {
		Auth struct {
			Credentials *struct {
				Name     string `json:"username"`
				ID       string `json:"userId"`
				Password string `json:"password"`
			} `json:"passwordCredentials"`
			Token jsontext.Value `json:"token"`
			Rest  jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the option's former name
		} `json:"auth"`
	}
	if err := decode(l.Body, &request); err != nil || request.Auth.Credentials == nil {
		return err
	}
	// Keystone would answer for the token alone, and that would pass for a right password.
	if request.Auth.Token != nil {
		return errors.New("it has both a token and a password")
	}
	given := request.Auth.Credentials
	l.HasPassword, l.Password, l.scope = true, given.Password, request.Auth.Rest
	l.Spelling = SpellingOf(Entity{ID: given.ID, Name: given.Name, Domain: Domain{ID: V2Domain}})
	return nil
}

func (l *Login) readChange() error {
	var request struct {
		User struct {
			Original string `json:"original_password"`
			New      string `json:"password"`
		} `json:"user"`
	}
	err := decode(l.Body, &request)
	l.HasPassword, l.Spelling, l.Password = true, Spelling{ID: l.UserID}, request.User.Original
	l.newPassword = request.User.New
	return err
}

// decode hides the parser's message, which may quote a password.
func decode(body []byte, into any) error {
	err := json.Unmarshal(body, into)
	var syntax *jsontext.SyntacticError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errors.New("it repeats a key")
	case errors.As(err, &syntax):
		return errors.New("it is not JSON in UTF-8")
	}
	return errors.New("one of its fields has the wrong type")
}

// HasSecondFactor reports whether a v3 login offers more than its password.
func (l *Login) HasSecondFactor() bool { return l.Kind == LoginV3 && !l.PasswordOnly }

// Circumstances digests all but the password that can make the client's own request fail with a 401.
func (l *Login) Circumstances() string {
	parts := []string{string(l.scope), l.Header.Get(AuthTokenHeader), l.Header.Get(ReceiptHeader)}
	if l.HasSecondFactor() {
		parts = append(parts, "further methods")
	}
	if strings.Join(parts, "") == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(digest[:8])
}

// Claim is the same short text for every spelling of the account that a login names.
// A login with no password is known only by its body.
func (l *Login) Claim() string {
	s, claimed := l.Spelling, l.Body
	if l.HasPassword {
		claimed = []byte(Place(s.Key()) + "\x00" + Fold(s.DomainID+s.DomainName))
	}
	claim := sha256.Sum256(claimed)
	return hex.EncodeToString(claim[:8])
}
