package auth

import (
	"context"
	"crypto/rand"
	"errors"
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
	err := v.probe(ctx, Domain{v.login.Spelling.DomainID, v.login.Spelling.DomainName})
	v.doubt.Store(err != nil)
	return err
}

// probe checks that Keystone answers, with a login that cannot count against
// anyone. It names the account's own domain, whose directory may be down alone.
func (v *visit) probe(ctx context.Context, domain Domain) error {
	ctx, cancel := context.WithDeadline(ctx, v.deadline)
	defer cancel()
	if domain == (Domain{}) {
		domain.ID = v2Domain
	}
	nobody := Entity{Name: "osproxy-probe-" + rand.Text(), Domain: domain}
	request := v.login.unscoped(passwordUser(spellingOf(nobody), "-"))
	if v.login.Kind == LoginV2 || v.login.Kind == ChangeV2 {
		request.Path, request.Body = "/v2.0/tokens", []byte(`{"auth":{"passwordCredentials":{"username":"`+nobody.Name+`","password":"-"}}}`)
	}
	switch answer, err := v.keystone(ctx, request); {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case err != nil, answer.busy(), answer.Status/100 != 4, outcomeOf(answer, nil) == Lost:
		return errNotAnswering()
	}
	return nil
}
