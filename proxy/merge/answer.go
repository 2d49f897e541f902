package merge

import (
	"io"
	"net/http"

	"github.com/osproxy/osproxy/internal/buffer"
)

// maxShared is the largest body that a merged read gets. A slow client thus keeps no
// more memory than it would alone.
const maxShared = buffer.Size

// answer is a whole response, which nobody changes.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// readAnswer reads and closes a response's body. If that has more than limit
// bytes it returns nil, and leaves the response to be read from its start.
func readAnswer(resp *http.Response, limit int) (*answer, error) {
	body, err := buffer.Peek(resp, limit)
	if body == nil && err == nil {
		return nil, nil
	}
	_ = resp.Body.Close() // it has been read
	if err != nil {
		return nil, err
	}
	return &answer{resp.StatusCode, resp.Header, body}, nil
}

// response is one read's own copy.
func (a *answer) response() *http.Response {
	resp := &http.Response{StatusCode: a.status, Header: a.header.Clone()}
	buffer.Of(a.body).SetIn(resp)
	if resp.Header["Content-Encoding"] != nil {
		resp.Body = io.NopCloser(resp.Body) // other stages take a buffer.Body for plain text
	}
	return resp
}

// hasValidator reports whether a header describes this very body, and so no other.
func (a *answer) hasValidator() bool {
	return a.header["Etag"] != nil || a.header["Last-Modified"] != nil
}
