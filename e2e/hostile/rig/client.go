//go:build e2e

package rig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// HangTimeout ends a wait that has hung. No machine is slow enough to come near it.
const HangTimeout = 2 * time.Minute

// Client speaks one version of HTTP, and trusts the proxy alone.
type Client struct {
	Name      string
	Transport *http.Transport
}

// TLS trusts the proxy alone, and offers these protocols.
func (p *Proxy) TLS(t testing.TB, protocols ...string) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(harness.ReadFile(t, p.CAFile)))
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1", NextProtos: protocols}
}

// Clients returns a client for HTTP/1.1 and one for HTTP/2. Neither can fall back to the other.
func (p *Proxy) Clients(t testing.TB) [2]Client {
	t.Helper()
	clients := [2]Client{{Name: "HTTP1"}, {Name: "HTTP2"}}
	for i := range clients {
		var only http.Protocols
		only.SetHTTP1(i == 0)
		only.SetHTTP2(i == 1)
		clients[i].Transport = &http.Transport{TLSClientConfig: p.TLS(t), Protocols: &only, DisableCompression: true, MaxIdleConnsPerHost: 64}
		t.Cleanup(clients[i].Transport.CloseIdleConnections)
	}
	return clients
}

// NewRequest panics on a URL that is not one. header is names and values in turn.
func NewRequest(ctx context.Context, method, url string, body io.Reader, header ...string) *http.Request {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	return request
}

// Open returns an answer whose body is yet to be read.
func (c Client) Open(request *http.Request) (*http.Response, error) {
	return (&http.Client{Transport: c.Transport, Timeout: HangTimeout}).Do(request)
}

// Do reads an answer whole. One that did not come, or was cut, has status 0 and the error as its body.
func (c Client) Do(request *http.Request) harness.Response { return Read(c.Open(request)) }

// Read is Do for an answer that came another way.
func Read(response *http.Response, err error) harness.Response {
	if err != nil {
		return harness.Response{Body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return harness.Response{Header: response.Header, Body: err.Error()}
	}
	return harness.Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}
