package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/transport"
)

// login gets a token through a private proxy on the same store, so that running
// doctor again and again with a wrong password cannot lock the account.
func login(ctx context.Context, cfg *config.Config, o Options) (token string, result finding) {
	cloud, err := clouds.Current(o.Getenv)
	if err != nil {
		return "", failure(err)
	}
	credentials, err := cloud.Credentials()
	if err != nil {
		return "", finding{verdict: skipped, detail: err.Error() + "; the catalog was not checked"}
	}
	if err := cfg.CheckCredentials(cloud, o.NamedUpstream); err != nil && cloud.Implied {
		return "", finding{verdict: skipped, detail: err.Error()} // nobody chose them
	} else if err != nil {
		return "", failure(err)
	}
	srv, err := server.StartPrivate(*cfg)
	if err != nil {
		return "", failure(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 6*timeout)
	defer cancel()
	defer func() { _ = srv.Shutdown(ctx) }() // the login's answer is known by then

	provider, err := openstack.NewClient(srv.AuthURL())
	if err == nil {
		provider.HTTPClient = http.Client{Transport: transport.New(transport.Options{Direct: true, SingleUse: true})}
		err = openstack.AuthenticateV3(ctx, provider, &credentials, gophercloud.EndpointOpts{})
	}
	if err != nil {
		return "", loginFailure(err, cmp.Or(credentials.Password, credentials.ApplicationCredentialSecret, credentials.TokenID))
	}
	return provider.Token(), success("accepted, through the guard")
}

// loginFailure explains a failed login. A server may repeat the secret that it was sent.
func loginFailure(err error, secret string) finding {
	result := finding{failed, err.Error(), "check the credentials in OS_CLOUD or OS_*"}
	if response, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		result.detail = fmt.Sprintf("%d %s", response.Actual, cmp.Or(keystone.ErrorMessage(response.Body), http.StatusText(response.Actual)))
		switch response.Actual {
		case http.StatusUnauthorized:
			result.fix = "check the password, the user's domain and the project; `osproxy status` shows the attempts that are left"
		case http.StatusBadRequest: // which quotes the request, in an escaping of its own
			result.detail, result.fix = "400 Bad Request", "check the user, the domains and the project: Keystone cannot read the login"
		default:
			result.fix = "see the message, and `osproxy status`"
		}
	}
	result.detail = strings.ReplaceAll(result.detail, secret, "***")
	return result
}
