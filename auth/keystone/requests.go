package keystone

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AsWritten is the client's own request.
func (l *Login) AsWritten() Request {
	return Request{Method: l.Method, Path: l.Path, Query: l.Query, Header: l.Header, Body: l.Body}
}

// Untouched is AsWritten with the headers that ReadLogin took out.
func (l *Login) Untouched() Request {
	request := l.AsWritten()
	request.Header = l.original
	return request
}

// Unscoped is a login with nothing but the password, so that a 401 can mean nothing else.
func (l *Login) Unscoped() Request {
	header := http.Header{}
	maps.Copy(header, l.Header)
	header.Del(ReceiptHeader)
	header.Set("Content-Type", "application/json")
	body := fmt.Appendf(nil, `{"auth":{"identity":{"methods":["password"],"password":{"user":%s}},"scope":"unscoped"}}`, []byte(l.user))
	return Request{Method: http.MethodPost, Path: "/v3/auth/tokens", Header: header, Body: body}
}

// Trade asks for the client's scope with a token in place of the password.
func (l *Login) Trade(token string) Request {
	quoted, _ := jsontext.AppendQuote(nil, token) // Keystone rejects a token that was not text
	body := fmt.Appendf(nil, `{"auth":{"identity":{"methods":["token"],"token":{"id":%s}}`, quoted)
	if l.scope != nil {
		body = append(body, `,"scope":`...)
		body = append(body, l.scope...)
	}
	request := l.AsWritten()
	request.Body = append(body, "}}"...)
	return request
}

// WithNewPassword is the login that a password change has made possible. It can only be sent Unscoped.
func (l *Login) WithNewPassword() Login {
	next := *l
	next.Kind, next.Password, next.PasswordOnly = LoginV3, l.newPassword, true
	next.user, _ = json.Marshal(struct { // both were read as UTF-8
		ID       string `json:"id"`
		Password string `json:"password"`
	}{l.UserID, l.newPassword})
	return next
}

// Canary is a login like this one as a user who cannot exist, so it counts against nobody.
// It is in the same domain, whose directory may be down alone.
func (l *Login) Canary(domain Domain) Request {
	nobody := "osproxy-canary-" + rand.Text()
	request := Request{Method: http.MethodPost, Header: borrow(l.Header), Once: true}
	request.Header.Set("Content-Type", "application/json")
	if l.Kind == LoginV2 || l.Kind == ChangeV2 {
		request.Path = "/v2.0/tokens"
		request.Body = fmt.Appendf(nil, `{"auth":{"passwordCredentials":{"username":%q,"password":"-"}}}`, nobody)
		return request
	}
	field := "name"
	if domain.Name == "" {
		field = "id"
	}
	quoted, _ := jsontext.AppendQuote(nil, cmp.Or(domain.Name, domain.ID, V2Domain)) // it was read as UTF-8
	request.Path = "/v3/auth/tokens"
	request.Body = fmt.Appendf(nil, `{"auth":{"identity":{"methods":["password"],"password":{"user":{"name":%q,"domain":{%q:%s},"password":"-"}}}}}`,
		nobody, field, quoted)
	return request
}

// Validation asks whether a token is valid, with that token.
func (l *Login) Validation(token string) Request {
	header := borrow(l.Header)
	header.Set(AuthTokenHeader, token)
	header.Set(SubjectTokenHeader, token)
	return Request{Method: http.MethodHead, Path: "/v3/auth/tokens", Header: header, Once: true}
}

// DomainLookup asks for a domain, with the token of an earlier request.
func DomainLookup(earlier Request, id string) Request {
	header := borrow(earlier.Header)
	header.Set(AuthTokenHeader, earlier.Header.Get(AuthTokenHeader))
	return Request{Method: http.MethodGet, Path: "/v3/domains/" + url.PathEscape(id), Header: header, Once: true}
}

// borrow copies a client's headers for a request of the proxy's own. A server in front of Keystone may need them.
func borrow(client http.Header) http.Header {
	header := http.Header{}
	maps.Copy(header, client)
	for _, name := range []string{"Content-Type", "Content-Length", ReceiptHeader, AuthTokenHeader, SubjectTokenHeader} {
		delete(header, name)
	}
	return header
}
