package proxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/metrics"
)

// maxAnswer bounds an answer that is read whole: a token with its catalog.
const maxAnswer = 8 << 20

// guarded serves a request that checks or resets a password. Whatever route it
// came by, it goes to the configured Keystone: no other server's word may move the count.
func (x *exchange) guarded(call keystone.Call) error {
	x.Route, x.Method = x.table.Keystone(call.Path), call.Method
	request, login := keystone.Request{Method: call.Method, Path: call.Path, Query: x.r.URL.RawQuery, Header: x.r.Header}, &auth.Login{}
	delete(request.Header, "Accept-Encoding")
	if x.r.ContentLength <= auth.MaxLoginBytes {
		if err := x.readBody(auth.MaxLoginBytes); err != nil {
			return err
		}
	}
	if request.Body = x.body; x.upload != nil {
		return apierror.New(http.StatusRequestEntityTooLarge, metrics.ReasonInvalid,
			"the body exceeds Keystone's limit of %d bytes.", auth.MaxLoginBytes)
	}
	var unreadable error
	if x.Login = call.Kind != keystone.UserUpdate; x.Login {
		if login, unreadable = auth.ReadLogin(call, request.Query, request.Header, x.body); unreadable != nil {
			login = &auth.Login{}
		}
		login.Client = auth.NewClient(x.Address, x.r.UserAgent())
		x.Identity, x.Claim = &keystone.Identity{User: x.guard.Regular(login)}, login.Claim()
	}
	if unreadable != nil && !x.observing() {
		x.guard.Reject(login, metrics.LoginInvalid)
		return badRequest("this login was not sent, because %s.", unreadable)
	}
	if _, err := x.pace(); err != nil {
		if x.Login && x.r.Context().Err() == nil {
			x.guard.Reject(login, metrics.LoginHeld)
		}
		return err
	}
	switch ctx := x.r.Context(); {
	case !x.Login:
		return x.relayAnswer(x.guard.Update(ctx, request, x.askKeystone))
	case unreadable != nil:
		x.metrics.WouldRefuse.WithLabelValues(metrics.ReasonInvalid).Inc()
		return x.relayAnswer(x.askKeystone(ctx, request))
	default:
		return x.relayAnswer(x.guard.Login(ctx, login, x.askKeystone))
	}
}

// askKeystone implements keystone.Send.
func (x *exchange) askKeystone(ctx context.Context, request keystone.Request) (*keystone.Answer, error) {
	return readAnswer(x.keystoneTrip(ctx, request).send())
}

func (x *exchange) keystoneTrip(ctx context.Context, request keystone.Request) *trip {
	return x.newTrip(ctx, request.Method, x.directory.Table().Keystone(request.Path), request.Query, request.Header, request.Body)
}

func readAnswer(resp *http.Response, err error) (*keystone.Answer, error) {
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var plain io.Reader = resp.Body
	if isGzipped(resp.Header) {
		if plain, err = gunzip(plain); err != nil {
			return nil, err
		}
		resp.Header.Del("Content-Encoding")
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), maxAnswer)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(plain, maxAnswer+1)); err != nil {
		return nil, err
	}
	if body.Len() > maxAnswer {
		return nil, fmt.Errorf("Keystone's answer exceeds %d MiB", maxAnswer>>20) //nolint:staticcheck // a name
	}
	return &keystone.Answer{Status: resp.StatusCode, Header: resp.Header, Body: body.Bytes()}, nil
}

// grantsTokens reports whether the answer on a route may hold a token or a catalog.
func grantsTokens(route catalog.Route) bool {
	if route.Endpoint.Type != catalog.Identity {
		return false
	}
	path := route.Local()
	return strings.HasSuffix(path, "tokens") || path == "/v3/auth/catalog" || strings.HasPrefix(path, "/v2.0/tokens/") ||
		strings.HasPrefix(path, "/v3/OS-FEDERATION/") && strings.HasSuffix(path, "/auth")
}

// relayAnswer learns the token and the catalog in Keystone's answer, then passes it on.
func (x *exchange) relayAnswer(answer *keystone.Answer, err error) error {
	if err != nil {
		return err
	}
	grants := grantsTokens(x.Route)
	if grants && answer.Status/100 == 2 {
		grant, _ := keystone.ReadGrant(answer.Body) // what cannot be read is not learnt
		x.learnCatalog(grant)
		x.tokens.Learn(answer.Header.Get("X-Subject-Token"), grant)
		x.tokens.Learn(grant.Token, grant)
		if x.Login {
			x.Identity = &grant.Identity // for the access log
		}
	}
	header := answer.Header.Clone()
	header.Del("Content-Length")
	return x.relay(&http.Response{StatusCode: answer.Status, Header: header, Body: &wholeBody{answer.Body}}, grants)
}
