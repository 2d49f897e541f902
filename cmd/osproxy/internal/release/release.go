// Package release tries a shell's password once, despite the guard's holds.
package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	tokensv2 "github.com/gophercloud/gophercloud/v2/openstack/identity/v2/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
)

// Options is what Run needs.
type Options struct {
	Getenv func(string) string
	// Load gives the settings of the local store.
	Load func() (*config.Config, error)
	// Local is set if the command line names a store, and NamedUpstream if it names the cloud.
	Local, NamedUpstream bool

	AskPassword func(account string) (string, error)
	// Confirm asks whether to make the attempt that may lock the account.
	Confirm func(account string) bool
	Out     io.Writer
}

// Run tries the password, and returns an error unless Keystone accepted it.
func Run(ctx context.Context, o Options) error {
	cloud, err := clouds.Current(o.Getenv)
	if err != nil {
		return err
	}
	login, err := cloud.PasswordLogin()
	if err != nil {
		return err
	}
	spelling := keystone.SpellingOf(keystone.Entity{ID: login.UserID, Name: login.Username, Domain: keystone.Domain{ID: login.DomainID, Name: login.DomainName}})
	account := strconv.Quote(spelling.String())

	guard, err := findGuard(ctx, o, cloud, spelling)
	if err != nil {
		return err
	}
	defer guard.close()
	if login.Password == "" {
		login.Password, err = o.AskPassword(account)
		if err != nil {
			return err
		}
	}
	v2 := clouds.Version(cloud.AuthURL) == "/v2.0"
	answer, err := guard.try(ctx, login, v2, auth.ReleaseAsk)
	if err == nil && answer.Status == http.StatusPreconditionRequired {
		if !o.Confirm(account) {
			return fmt.Errorf("not tried: if this password is wrong, trying it may lock %s. To try it all the same, add --yes", account)
		}
		answer, err = guard.try(ctx, login, v2, auth.ReleaseConfirm)
	}
	if err != nil {
		return err
	}
	if !answer.Succeeded() && !answer.HasReceipt() {
		return explain(answer, account)
	}
	_, err = fmt.Fprintf(o.Out, "Keystone accepted the password of %s, which ends its holds in %s.\n", account, guard.name)
	return err
}

func (g guard) try(ctx context.Context, login gophercloud.AuthOptions, v2 bool, release string) (*keystone.Answer, error) {
	var err error
	if v2 {
		login.TenantID, login.TenantName = login.Scope.ProjectID, login.Scope.ProjectName
		err = tokensv2.Create(ctx, g.identity("v2.0", release), login).Err
	} else {
		err = tokens.Create(ctx, g.identity("v3", release), &login).Err
	}
	if refused, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return &keystone.Answer{Status: refused.Actual, Header: refused.ResponseHeader, Body: refused.Body}, nil
	}
	return &keystone.Answer{Status: http.StatusCreated}, err
}

// explain quotes only the proxy's own words: a cloud's may repeat the password.
func explain(answer *keystone.Answer, account string) error {
	message, fromProxy := strings.CutPrefix(keystone.ErrorMessage(answer.Body), "osproxy: ")
	switch {
	case fromProxy:
		return errors.New(redact.Printable(message))
	case answer.SaysExpired():
		return fmt.Errorf("the password of %s is right, but has expired: change it", account)
	case answer.Status == http.StatusUnauthorized:
		return fmt.Errorf("the password of %s was refused by Keystone, so the holds stand: it is wrong, or the account is locked or disabled", account)
	}
	return fmt.Errorf("the login of %s got status %d, so the holds stand", account, answer.Status)
}
