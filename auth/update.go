package auth

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/auth/keystone"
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
		g.restart(context.WithoutCancel(ctx), who, sent, request.Header, send)
	}
	return answer, nil
}

func (g *Guard) restart(ctx context.Context, who keystone.Entity, sent time.Time, header http.Header, send keystone.Send) {
	key, atStake := spellingOf(who).key(), false
	g.record(ctx, key, func(r *Record, _ time.Time) {
		atStake = len(r.Attempts)+len(r.Refusals)+len(r.Guesses) > 0 && r.entity(Spelling{ID: who.ID}).Domain.Name == ""
	})
	if atStake { // the failed logins may have named the domain
		who.Domain.Name = domainName(ctx, who.Domain.ID, header, send)
	}
	g.record(ctx, key, func(r *Record, now time.Time) { r.Restart(who, now.Add(-time.Since(sent))) })
	g.alias(ctx, who, key)
}

// domainName asks with the administrator's own token. It is empty on failure.
func domainName(ctx context.Context, id string, header http.Header, send keystone.Send) string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	request := keystone.Request{Method: http.MethodGet, Path: "/v3/domains/" + url.PathEscape(id), Header: http.Header{authTokenHeader: header[authTokenHeader]}}
	var body struct {
		Domain keystone.Domain `json:"domain"`
	}
	if answer, err := send(ctx, request); err != nil || !answer.Succeeded() || json.Unmarshal(answer.Body, &body) != nil {
		return ""
	}
	return body.Domain.Name
}
