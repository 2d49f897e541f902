package follow

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
)

const applicationMethod = "application_credential"

// A credential is a user's password, or an application credential.
type credential struct {
	user keystone.Spelling
	// An application credential has an id, or else a name and a user.
	id, name string
	value    string
}

func (c credential) isApplication() bool { return c.id != "" || c.name != "" }

// normalised leaves out what Keystone ignores, so that a file and its client agree.
func (c credential) normalised() credential {
	if c.id != "" {
		return credential{id: c.id, value: c.value}
	}
	// Where a file names no domain, clients fill in either.
	if strings.EqualFold(c.user.DomainName, keystone.V2Domain) {
		c.user.DomainID, c.user.DomainName = keystone.V2Domain, ""
	}
	return c
}

// applicationBlock is an application credential in a login.
type applicationBlock struct {
	ID     string `json:"id,omitempty"`
	Name   string `json:"name,omitempty"`
	Secret string `json:"secret"`
	User   struct {
		ID     string `json:"id,omitempty"`
		Name   string `json:"name,omitempty"`
		Domain struct {
			ID   string `json:"id,omitempty"`
			Name string `json:"name,omitempty"`
		} `json:"domain,omitzero"`
	} `json:"user,omitzero"`
}

// credentialOf returns the secret of a token request that has no other. It passes
// over a password change, and a second factor, whose 401 may be about the passcode.
func credentialOf(l *auth.Login) (credential, bool) {
	if l.Kind == keystone.LoginV2 && l.HasPassword || l.Kind == keystone.LoginV3 && l.PasswordOnly {
		return credential{user: l.Spelling, value: l.Password}.normalised(), true
	}
	var request struct {
		Auth struct {
			Identity struct {
				Methods []string         `json:"methods"`
				Block   applicationBlock `json:"application_credential"`
			} `json:"identity"`
		} `json:"auth"`
	}
	if l.Kind != keystone.LoginV3 || json.Unmarshal(l.Body, &request) != nil || !slices.Equal(request.Auth.Identity.Methods, []string{applicationMethod}) {
		return credential{}, false
	}
	block := request.Auth.Identity.Block
	user := keystone.SpellingOf(keystone.Entity{ID: block.User.ID, Name: block.User.Name, Domain: keystone.Domain(block.User.Domain)})
	c := credential{user: user, id: block.ID, name: block.Name, value: block.Secret}.normalised()
	return c, c.isApplication()
}

// putInto returns a login that differs from the client's in its secret alone.
func (c credential) putInto(written *auth.Login) (*auth.Login, error) {
	var body jsontext.Value
	var err error
	switch {
	case c.isApplication():
		block := applicationBlock{ID: c.id, Name: c.name, Secret: c.value}
		block.User.ID, block.User.Name = c.user.ID, c.user.Name
		block.User.Domain.ID, block.User.Domain.Name = c.user.DomainID, c.user.DomainName
		body, err = replace(written.Body, block, "auth", "identity", applicationMethod)
	case written.Kind == keystone.LoginV2:
		body, err = replace(written.Body, c.value, "auth", "passwordCredentials", "password")
	default:
		body, err = replace(written.Body, c.value, "auth", "identity", "password", "user", "password")
	}
	if err != nil {
		return nil, err
	}
	login, err := auth.ReadLogin(written.Call, written.Query, written.Header.Clone(), body)
	login.Client = written.Client
	return login, err
}

// replace returns a document with another value at a path of objects.
func replace[T any](document jsontext.Value, value T, path ...string) (jsontext.Value, error) {
	if len(path) == 0 {
		return json.Marshal(value)
	}
	var object map[string]jsontext.Value
	err := json.Unmarshal(document, &object)
	if err != nil {
		return nil, err
	}
	if object[path[0]], err = replace(object[path[0]], value, path[1:]...); err != nil {
		return nil, err
	}
	return json.Marshal(object, json.Deterministic(true)) // the guard knows a repeat by its body
}
