package keystone

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Request is a request to a path below Keystone's root.
type Request struct {
	Method, Path, Query string
	Header              http.Header
	Body                []byte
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
			Identity `json:",inline"`
			Expires  string         `json:"expires_at"`
			Catalog  jsontext.Value `json:"catalog"`
			Trust    struct {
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

// Busy reports whether Keystone, or something before it, turned the request away unread.
func (a *Answer) Busy() bool {
	return a.Status == http.StatusTooManyRequests || a.Status == http.StatusServiceUnavailable
}

// V2Domain is where v2.0 finds names.
const V2Domain = "default"
