package auth

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/auth/keystone"
)

// asWritten is the client's own request.
func (l *Login) asWritten() keystone.Request {
	return keystone.Request{Method: l.Method, Path: l.Path, Query: l.Query, Header: l.Header, Body: l.Body}
}

// unscoped is a login with nothing but a password, so that a 401 can mean nothing else.
func (l *Login) unscoped(user jsontext.Value) keystone.Request {
	header := http.Header{"Content-Type": {"application/json"}}
	for name, values := range l.Header {
		if name != receiptHeader && name != "Content-Type" {
			header[name] = values
		}
	}
	body := fmt.Appendf(nil, `{"auth":{"identity":{"methods":["password"],"password":{"user":%s}},"scope":"unscoped"}}`, []byte(user))
	return keystone.Request{Method: http.MethodPost, Path: "/v3/auth/tokens", Query: "", Header: header, Body: body}
}

// trade asks for the client's scope with a token in place of the password.
func (l *Login) trade(token string) keystone.Request {
	quoted, _ := jsontext.AppendQuote(nil, token) // Keystone rejects a token that was not text
	body := fmt.Appendf(nil, `{"auth":{"identity":{"methods":["token"],"token":{"id":%s}}`, quoted)
	if l.scope != nil {
		body = append(append(body, `,"scope":`...), l.scope...)
	}
	request := l.asWritten()
	request.Body = append(body, "}}"...)
	return request
}

// withNewPassword is the login that a password change has made possible.
func (l *Login) withNewPassword() *Login {
	next := *l
	next.Kind, next.password = keystone.LoginV3, l.newPassword
	next.user = passwordUser(l.Spelling, l.newPassword)
	return &next
}

// passwordUser is the user of a v3 password login.
func passwordUser(s Spelling, password string) jsontext.Value {
	type domain struct {
		ID   string `json:"id,omitempty"`
		Name string `json:"name,omitempty"`
	}
	user, _ := json.Marshal(struct { // strings always marshal
		ID       string `json:"id,omitempty"`
		Name     string `json:"name,omitempty"`
		Domain   domain `json:"domain,omitzero"`
		Password string `json:"password"`
	}{s.ID, s.Name, domain{s.DomainID, s.DomainName}, password}, jsontext.AllowInvalidUTF8(true))
	return user
}
