package keystone

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"
	tokensv2 "github.com/gophercloud/gophercloud/v2/openstack/identity/v2/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/domains"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// Client makes the proxy's own calls to Keystone.
type Client struct {
	Send Send
	// Header is that of the request that caused the calls. A server in front of Keystone may need it.
	Header http.Header
}

// Probe logs in as a user who cannot exist, which counts against nobody, and
// returns the status of the refusal. It is zero if there was none.
func (c Client) Probe(ctx context.Context, domain Domain, v2 bool) int {
	nobody := gophercloud.AuthOptions{Username: "osproxy-probe-" + rand.Text(), Password: "-"}
	if v2 {
		return statusOf(tokensv2.Create(ctx, c.service("v2.0", ""), nobody).Err)
	}
	if domain.Name != "" {
		nobody.DomainName = domain.Name
	} else {
		nobody.DomainID = domain.ID
	}
	return statusOf(tokens.Create(ctx, c.service("v3", ""), &nobody).Err)
}

// Rejects reports whether Keystone says that a token is not valid.
func (c Client) Rejects(ctx context.Context, token string) bool {
	valid, err := tokens.Validate(ctx, c.service("v3", token), token)
	return err == nil && !valid || statusOf(err) == http.StatusUnauthorized
}

// DomainName looks a domain up with the caller's own token. It is empty on failure.
func (c Client) DomainName(ctx context.Context, id string) string {
	domain, err := domains.Get(ctx, c.service("v3", c.Header.Get(AuthTokenHeader)), url.PathEscape(id)).Extract()
	if err != nil || domain == nil {
		return ""
	}
	return domain.Name
}

func statusOf(err error) int {
	response, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	return response.Actual
}

func (c Client) service(version, token string) *gophercloud.ServiceClient {
	provider := &gophercloud.ProviderClient{TokenID: token, HTTPClient: http.Client{
		Transport:     sendTransport(c),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	// The host is never dialled: Send knows where Keystone is.
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: "http://keystone.invalid/" + version + "/"}
}

// sendTransport carries gophercloud's requests over Send.
type sendTransport Client

func (t sendTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	request := Request{Method: req.Method, Path: req.URL.EscapedPath(), Header: http.Header{}, Once: true}
	maps.Copy(request.Header, t.Header)
	for _, name := range []string{"Content-Type", "Content-Length", ReceiptHeader, AuthTokenHeader, SubjectTokenHeader} {
		delete(request.Header, name)
		if value := req.Header.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	if req.Body != nil {
		defer req.Body.Close()
		request.Body, _ = io.ReadAll(req.Body) // it is in memory
	}
	answer, err := t.Send(req.Context(), request)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: answer.Status, Header: answer.Header, Body: io.NopCloser(bytes.NewReader(answer.Body))}, nil
}
