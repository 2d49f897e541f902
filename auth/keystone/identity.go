// Package keystone reads logins and Keystone's answers.
package keystone

// Entity is a user or a project, as Keystone describes it in a token.
type Entity struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Domain Domain `json:"domain"`
}

// Domain is a Keystone domain.
type Domain struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// String is name@domain, or the id where the name is not known.
func (e Entity) String() string {
	switch {
	case e.Name == "":
		return e.ID
	case e.Domain.Name != "":
		return e.Name + "@" + e.Domain.Name
	}
	return e.Name + "@" + e.Domain.ID
}

// Identity is what a valid token stands for. The zero value is nobody.
type Identity struct {
	User    Entity `json:"user"`
	Project Entity `json:"project"`
	// HasAccessRules is set for the token of an application credential that may call only some paths.
	HasAccessRules bool `json:"-"`
}
