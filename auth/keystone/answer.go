package keystone

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Request is a request to a path below Keystone's root.
type Request struct {
	Method, Path, Query string
	Header              http.Header
	Body                []byte
	// Once forbids sending it again after it has left, whatever the answer.
	Once bool
}

// Answer is a whole response from Keystone. It may be shared, so nobody changes it.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send sends a request to the configured Keystone. Its error wraps
// transport.ErrUnsent only if Keystone cannot have acted on the request.
type Send func(context.Context, Request) (*Answer, error)

// Grant is what Keystone says of a token.
type Grant struct {
	Identity
	Token   string // only v2.0 has it in the body
	Expires time.Time
	Catalog jsontext.Value
	// Trustee is the id of who logged in, if the token is a trust's: its user may be the trustor.
	Trustee string
}

// ReadGrant reads a token, a receipt or a catalog, of v3 or v2.0. What is absent stays zero.
func ReadGrant(body []byte) (Grant, error) {
	var document struct {
		Token struct {
			Identity
			Expires string         `json:"expires_at"`
			Catalog jsontext.Value `json:"catalog"`
			Trust   struct {
				Trustee Entity `json:"trustee_user"`
			} `json:"OS-TRUST:trust"`
			Credential struct {
				AccessRules *[]jsontext.Value `json:"access_rules"`
			} `json:"application_credential"`
		} `json:"token"`
		Receipt Identity       `json:"receipt"`
		Catalog jsontext.Value `json:"catalog"`
		Access  *struct {
			User  Entity `json:"user"`
			Token struct {
				ID      string `json:"id"`
				Expires string `json:"expires"`
				Tenant  Entity `json:"tenant"`
			} `json:"token"`
			Catalog jsontext.Value `json:"serviceCatalog"`
			Trust   struct {
				Trustee string `json:"trustee_user_id"`
			} `json:"trust"`
		} `json:"access"`
	}
	err := json.Unmarshal(body, &document, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	grant := Grant{Identity: cmp.Or(document.Token.Identity, document.Receipt), Catalog: document.Token.Catalog}
	if document.Catalog != nil {
		grant.Catalog = document.Catalog
	}
	grant.Trustee = document.Token.Trust.Trustee.ID
	grant.HasAccessRules = document.Token.Credential.AccessRules != nil
	expires := document.Token.Expires
	if v2 := document.Access; v2 != nil {
		v2.User.Domain.ID, v2.Token.Tenant.Domain.ID = V2Domain, V2Domain
		grant = Grant{Identity: Identity{User: v2.User, Project: v2.Token.Tenant}, Token: v2.Token.ID, Catalog: v2.Catalog, Trustee: v2.Trust.Trustee}
		expires = v2.Token.Expires
	}
	grant.Expires, _ = time.Parse(time.RFC3339Nano, expires) // zero where a vendor spells it otherwise
	return grant, err
}

// Succeeded reports whether the status is 2xx.
func (a *Answer) Succeeded() bool { return a.Status/100 == 2 }

// Throttled reports whether a rate limit turned the request away.
func (a *Answer) Throttled() bool { return a.Status == http.StatusTooManyRequests }

// HasReceipt reports whether Keystone took the factors given, and asks for another.
func (a *Answer) HasReceipt() bool {
	return a.Status == http.StatusUnauthorized && a.Header.Get(ReceiptHeader) != ""
}

// SaysExpired reports whether Keystone found the password right, but expired.
func (a *Answer) SaysExpired() bool {
	return a.Status == http.StatusUnauthorized && strings.HasPrefix(ErrorMessage(a.Body), "The password is expired")
}

// ErrorMessage is the message in an error of Keystone's, or of the proxy's. It is empty for any other body.
func ErrorMessage(body []byte) string {
	var document struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &document)
	return document.Error.Message
}

// V2Domain is where v2.0 finds names.
const V2Domain = "default"
