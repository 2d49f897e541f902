package auth

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
)

// Update forwards an administrator's update of a user. If it sets the password
// or enables the user, Keystone zeroes the count, and so does the guard.
func (g *Guard) Update(ctx context.Context, request keystone.Request, send keystone.Send) (*keystone.Answer, error) {
	sent := time.Now()
	answer, err := send(ctx, request)
	if err != nil || !answer.Succeeded() {
		return answer, err
	}
	var asked, given struct {
		User struct {
			ID       string `json:"id"`
			Name     string `json:"name"`
			DomainID string `json:"domain_id"`
			Password string `json:"password"`
			Enabled  bool   `json:"enabled"`
		} `json:"user"`
	}
	understood := json.Unmarshal(request.Body, &asked) == nil && json.Unmarshal(answer.Body, &given) == nil && given.User.ID != ""
	if understood && given.User.Enabled && (asked.User.Enabled || asked.User.Password != "") {
		who := keystone.Entity{ID: given.User.ID, Name: given.User.Name, Domain: keystone.Domain{ID: given.User.DomainID}}
		g.restart(context.WithoutCancel(ctx), who, sent, func(ctx context.Context) string { return domainName(ctx, send, request, who.Domain.ID) })
	}
	return answer, nil
}

// domainLookupTime bounds the lookup of a domain's name, which the administrator waits for.
const domainLookupTime = 3 * time.Second

// domainName looks a domain up with the token of an administrator's request. It is empty on failure.
func domainName(ctx context.Context, send keystone.Send, admin keystone.Request, id string) string {
	ctx, cancel := context.WithTimeout(ctx, domainLookupTime)
	defer cancel()
	var found struct {
		Domain keystone.Domain `json:"domain"`
	}
	if answer, err := send(ctx, keystone.DomainLookup(admin, id)); err != nil || json.Unmarshal(answer.Body, &found) != nil {
		return ""
	}
	return found.Domain.Name
}

func (g *Guard) restart(ctx context.Context, who keystone.Entity, sent time.Time, domainName func(context.Context) string) {
	key, needsDomainName := keystone.SpellingOf(who).Key(), false
	_ = g.records.apply(ctx, key, func(r *lockout.Record, _ time.Time, _ bool) { // the note below reports a failure
		atStake := len(r.Attempts)+len(r.Refusals)+len(r.Guesses) > 0
		needsDomainName = atStake && r.Entity(keystone.Spelling{ID: who.ID}).Domain.Name == ""
	})
	if needsDomainName { // the failed logins may have named the domain
		who.Domain.Name = domainName(ctx)
	}
	g.records.note(ctx, key, func(r *lockout.Record, now time.Time) {
		r.Restart(who, r.StampAt(now.Add(-time.Since(sent)), now), now)
	})
	g.alias(ctx, who, key, sent)
}
