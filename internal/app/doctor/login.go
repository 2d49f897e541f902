package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/internal/app/launch"
	"github.com/osproxy/osproxy/internal/app/server"
	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/pki"
)

// login gets a token through a private proxy on the same store, so that running
// doctor again and again with a wrong password cannot lock the account.
func login(ctx context.Context, cfg *config.Config, cloud clouds.Cloud) (token string, result finding) {
	credentials, err := cloud.Credentials()
	if err != nil {
		return "", finding{verdict: skipped, detail: err.Error() + "; the catalog was not checked"}
	}
	private := *cfg
	private.Listen, private.AdminListen, private.PublicURL = "127.0.0.1:0", config.AdminOff, ""
	private.TLS, private.Mode, private.Log.Access = config.TLS{Off: true, BundleFile: pki.NoBundle}, config.Enforce, false
	srv, err := server.Start(server.Options{Config: &private, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return "", failure(err)
	}
	defer func() { _ = launch.Stop(srv) }() // the login's answer is known by then

	ctx, cancel := context.WithTimeout(ctx, 6*timeout)
	defer cancel()
	provider, err := openstack.NewClient(srv.AuthURL())
	if err == nil {
		provider.HTTPClient = http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		err = openstack.AuthenticateV3(ctx, provider, &credentials, gophercloud.EndpointOpts{})
	}
	if err != nil {
		return "", refusal(err, cmp.Or(credentials.Password, credentials.ApplicationCredentialSecret, credentials.TokenID))
	}
	return provider.Token(), finding{verdict: passed, detail: "accepted, through the guard"}
}

// refusal explains a failed login. A server may repeat the secret that it was sent.
func refusal(err error, secret string) finding {
	result := finding{failed, err.Error(), "check the credentials in OS_CLOUD or OS_*"}
	if response, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		var body struct{ Error struct{ Message string } }
		_ = json.Unmarshal(response.Body, &body) // the status says enough without it
		result.detail = fmt.Sprintf("%d %s", response.Actual, cmp.Or(body.Error.Message, http.StatusText(response.Actual)))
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
