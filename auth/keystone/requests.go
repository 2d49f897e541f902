package keystone

import (
	"fmt"
	"maps"
	"net/http"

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
