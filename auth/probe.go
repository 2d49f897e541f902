package auth

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/osproxy/osproxy/auth/keystone"
)

// dispelDoubt keeps every password back after a lost answer, until Keystone answers again.
func (v *visit) dispelDoubt(ctx context.Context) error {
	if !v.doubt.Load() {
		return nil
	}
	v.probing.Lock()
	defer v.probing.Unlock()
	if !v.doubt.Load() {
		return nil // another login's probe got through meanwhile
	}
	err := v.probe(ctx, keystone.Domain{ID: v.login.Spelling.DomainID, Name: v.login.Spelling.DomainName})
	v.doubt.Store(err != nil)
	return err
}

// probe checks that Keystone answers, with a login that cannot count against
// anyone. It names the account's own domain, whose directory may be down alone.
func (v *visit) probe(ctx context.Context, domain keystone.Domain) error {
	ctx, cancel := context.WithDeadline(ctx, v.deadline)
	defer cancel()
	if domain == (keystone.Domain{}) {
		domain.ID = keystone.V2Domain
	}
	nobody := keystone.Entity{Name: "osproxy-probe-" + rand.Text(), Domain: domain}
	request := v.login.unscoped(passwordUser(spellingOf(nobody), "-"))
	if v.login.Kind == keystone.LoginV2 || v.login.Kind == keystone.ChangeV2 {
		request.Path, request.Body = "/v2.0/tokens", []byte(`{"auth":{"passwordCredentials":{"username":"`+nobody.Name+`","password":"-"}}}`)
	}
	switch answer, err := v.send(ctx, request); {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case err != nil, answer.Busy(), answer.Status/100 != 4, outcomeOf(answer, nil) == Lost:
		return errNotAnswering()
	}
	return nil
}
