package proxy

import (
	"net/http"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

// loginReader describes the requests that check or reset a password.
type loginReader struct {
	guard    *auth.Guard
	catalogs *catalogs
}

// describe routes such a request to the configured Keystone, wherever it was
// aimed: no other server's word may move an account's count.
func (l *loginReader) describe(d *request.Description, r *http.Request, body *requestBody) error {
	d.Call = guardedCall(d.Method, d.Route)
	if d.Call.Kind == keystone.NotGuarded {
		return nil
	}
	d.Method, d.Route = d.Call.Method, l.catalogs.Table().Keystone(d.Call.Path)
	delete(r.Header, "Accept-Encoding")
	if err := body.keep(keystone.MaxLoginBytes); err != nil {
		return err
	}
	if body.streamed() {
		return apierror.New(http.StatusRequestEntityTooLarge, apierror.ReasonInvalid,
			"the body exceeds Keystone's limit of %d bytes.", keystone.MaxLoginBytes)
	}
	if d.Call.Kind == keystone.UserUpdate {
		return nil
	}
	d.Login, d.LoginError = auth.ReadLogin(d.Call, r.URL.RawQuery, r.Header, body.bytes())
	d.Login.Client = auth.NewClient(d.Address, d.UserAgent)
	d.Identity = &keystone.Identity{User: l.guard.Regular(d.Login)}
	return nil
}

func guardedCall(method string, route catalog.Route) keystone.Call {
	if route.Endpoint.IsObjectStore() {
		return keystone.Call{}
	}
	call := keystone.Recognise(method, route.Clean)
	if call.Kind == keystone.UserUpdate && route.Endpoint.Type != catalog.Identity {
		return keystone.Call{} // other services have users too
	}
	return call
}
