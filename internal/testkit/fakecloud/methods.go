package fakecloud

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"time"
)

type identity struct {
	Methods  []string   `json:"methods"`
	Password *userClaim `json:"password"`
	TOTP     *userClaim `json:"totp"`
	Token    *struct {
		ID string `json:"id"`
	} `json:"token"`
	Credential *credentialClaim `json:"application_credential"`
}

type userClaim struct {
	User struct {
		reference
		Password string `json:"password"`
		Passcode string `json:"passcode"`
	} `json:"user"`
}

type credentialClaim struct {
	ID     string    `json:"id"`
	Name   string    `json:"name"`
	Secret string    `json:"secret"`
	User   reference `json:"user"`
}

// wellFormed reports whether each listed method has its block.
func (i identity) wellFormed() bool {
	has := map[string]bool{"password": i.Password != nil, "totp": i.TOTP != nil, "token": i.Token != nil, "application_credential": i.Credential != nil}
	return len(i.Methods) > 0 && !slices.ContainsFunc(i.Methods, func(method string) bool { return !has[method] })
}

// authenticate runs one method, and adds what it proves to g.
func (c *Cloud) authenticate(method string, who identity, g *grant) (refusal *reply) {
	earlier := g.user
	switch method {
	case "password":
		g.user, refusal = c.byPassword(who.Password.User.reference, who.Password.User.Password)
	case "totp":
		g.user, refusal = c.byPasscode(who.TOTP.User.reference, who.TOTP.User.Passcode)
	case "token":
		refusal = c.byToken(who.Token.ID, g)
	default:
		refusal = c.byCredential(*who.Credential, g)
	}
	if refusal == nil && earlier != nil && earlier != g.user {
		return new(c.unauthorized())
	}
	return refusal
}

func (c *Cloud) byPassword(name reference, password string) (*account, *reply) {
	if !name.complete() {
		return nil, new(invalid("user"))
	}
	user := c.findAccount(name)
	if !c.checkPassword(user, password) {
		return nil, new(c.unauthorized())
	}
	if user.Expired {
		return nil, new(c.challenge("The password is expired and needs to be changed for user: " + user.id + "."))
	}
	return user, nil
}

func (c *Cloud) byPasscode(name reference, passcode string) (*account, *reply) {
	if !name.complete() {
		return nil, new(invalid("user"))
	}
	user := c.findAccount(name)
	if user == nil || user.Disabled || user.TOTPSecret == "" ||
		passcode != Passcode(user.TOTPSecret, time.Now()) && passcode != Passcode(user.TOTPSecret, time.Now().Add(-totpStep)) {
		return nil, new(c.unauthorized())
	}
	return user, nil
}

const totpStep = 30 * time.Second

// Passcode is the TOTP code (RFC 6238) at a time. The secret is plain text, not base32.
func Passcode(secret string, at time.Time) string {
	mac := hmac.New(sha1.New, []byte(secret))
	_ = binary.Write(mac, binary.BigEndian, at.Unix()/int64(totpStep.Seconds()))
	sum := mac.Sum(nil)
	return fmt.Sprintf("%06d", binary.BigEndian.Uint32(sum[sum[len(sum)-1]&0xf:])&0x7fffffff%1_000_000)
}

func (c *Cloud) byToken(id string, g *grant) *reply {
	parent, ok := c.token(id)
	if !ok {
		return new(tokenNotFound())
	}
	if parent.used("application_credential") {
		return new(forbidden())
	}
	g.user, g.expires, g.auditIDs = parent.user, parent.expires, parent.auditIDs[len(parent.auditIDs)-1:]
	g.addMethods(parent.methods...)
	return nil
}

type credential struct {
	id, name, secret string
	user             *account
}

// AddApplicationCredential gives the user a credential for Project, and returns its id.
func (c *Cloud) AddApplicationCredential(userID, name, secret string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := idOf("credential", userID, name)
	c.credentials = append(c.credentials, credential{id, name, secret, c.mustAccount(userID)})
	return id
}

// DeleteApplicationCredential removes a credential. The tokens that it won stay valid.
func (c *Cloud) DeleteApplicationCredential(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.credentials = slices.DeleteFunc(c.credentials, func(k credential) bool { return k.id == id })
}

func (c *Cloud) byCredential(claim credentialClaim, g *grant) *reply {
	if claim.ID == "" && (claim.Name == "" || !claim.User.complete()) {
		return new(invalid("application_credential"))
	}
	found, ok := find(c.credentials, func(k credential) bool {
		if claim.ID != "" {
			return same(k.id, claim.ID)
		}
		return same(k.name, claim.Name) && k.user == c.findAccount(claim.User)
	})
	if !ok && claim.ID != "" {
		return new(failure(http.StatusNotFound, "Could not find Application Credential: "+claim.ID+"."))
	}
	if !ok || found.secret != claim.Secret || found.user.Disabled {
		return new(c.unauthorized())
	}
	if g.project != "" || g.roleless {
		return new(c.challenge("Application credentials cannot request a scope."))
	}
	g.user, g.project = found.user, Project
	return nil
}
