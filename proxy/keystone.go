package proxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/buffer"
)

// maxAnswer bounds an answer that is read whole: a token with its catalog.
const maxAnswer = 8 << 20

// askKeystone sends a request to the configured Keystone, and reads the whole answer.
func askKeystone(ctx context.Context, via http.RoundTripper, catalogs *catalogs, ask keystone.Request) (*keystone.Answer, error) {
	resp, err := via.RoundTrip(newRequest(ctx, ask.Method, catalogs.Table().Keystone(ask.Path), ask.Query, ask.Header, ask.Body))
	if err != nil {
		return nil, err
	}
	body, err := readDocument(resp)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return &keystone.Answer{Status: resp.StatusCode, Header: resp.Header, Body: bytes.Clone(body.Data)}, nil
}

// responseOf returns a response of its own for an answer that may be shared.
func responseOf(answer *keystone.Answer) *http.Response {
	resp := &http.Response{StatusCode: answer.Status, Header: answer.Header.Clone()}
	buffer.Of(answer.Body).SetIn(resp)
	return resp
}

// readDocument brings a response's body into memory, uncompressed, and leaves it in the response.
func readDocument(resp *http.Response) (*buffer.Body, error) {
	if whole, ok := resp.Body.(*buffer.Body); ok {
		return whole, nil
	}
	defer resp.Body.Close()
	var plain io.Reader = resp.Body
	if buffer.IsGzipped(resp.Header) {
		inflated, err := buffer.Gunzip(plain)
		if err != nil {
			return nil, err
		}
		plain = inflated
		resp.Header.Del("Content-Encoding")
	}
	whole := buffer.Get()
	content := bytes.NewBuffer(whole.Data)
	if _, err := content.ReadFrom(io.LimitReader(plain, maxAnswer+1)); err != nil {
		return nil, err
	}
	if content.Len() > maxAnswer {
		return nil, fmt.Errorf("the answer exceeds %d MiB", maxAnswer>>20)
	}
	whole.Data = content.Bytes()
	whole.SetIn(resp)
	return whole, nil
}
