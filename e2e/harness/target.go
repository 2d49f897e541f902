//go:build e2e

package harness

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

// Target is where a client logs in: the lab or a proxy.
type Target struct {
	AuthURL string // ends in /v3
	CAFile  string
}

// Response is an answer, read whole.
type Response struct {
	Status int // 0 if there was none
	Header http.Header
	Body   string
}

// Token is the token of a login's answer.
func (r Response) Token() string { return r.Header.Get("X-Subject-Token") }

// Expect ends the test unless the answer has that status.
func (r Response) Expect(t testing.TB, status int) Response {
	t.Helper()
	if r.Status != status {
		t.Fatalf("status %d, want %d: %.2000s", r.Status, status, r.Body)
	}
	return r
}

// HTTPClient trusts the target's CA alone. It follows no redirect and asks for no compression.
func (g Target) HTTPClient(t testing.TB) *http.Client {
	t.Helper()
	client, err := g.newHTTPClient()
	Check(t, err)
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func (g Target) newHTTPClient() (*http.Client, error) {
	pem, err := os.ReadFile(g.CAFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	return &http.Client{
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true,
			ExpectContinueTimeout: hangTimeout, IdleConnTimeout: 30 * time.Second,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       hangTimeout,
	}, nil
}

// Do sends one request on a new connection. header is names and values in turn.
// A failure to get an answer is status 0 with the error as its body, so any goroutine may call Do.
func (g Target) Do(t testing.TB, method, url, body string, header ...string) Response {
	failed := func(err error) Response { return Response{Body: err.Error()} }
	client, err := g.newHTTPClient()
	if err != nil {
		return failed(err)
	}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return failed(err)
	}
	if strings.HasPrefix(body, "{") {
		request.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return failed(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return failed(err)
	}
	return Response{response.StatusCode, response.Header, string(answer)}
}

// PostLogin sends body as a login.
func (g Target) PostLogin(t testing.TB, body string, header ...string) Response {
	return g.Do(t, http.MethodPost, g.AuthURL+"/auth/tokens", body, header...)
}

// RawLogin sends the client's LoginBody once.
func (c Client) RawLogin(t testing.TB, header ...string) Response {
	return c.PostLogin(t, c.LoginBody(), header...)
}

// LoginBody is the user's password login, by names and scoped to its project.
func (u User) LoginBody() string {
	return fmt.Sprintf(`{"auth": {"identity": {"methods": ["password"],
		"password": {"user": {"name": %q, "domain": {"name": "Default"}, "password": %q}}},
		"scope": {"project": {"name": %q, "domain": {"name": "Default"}}}}}`, u.Name, u.Password, u.Project)
}
