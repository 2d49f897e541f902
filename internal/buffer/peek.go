package buffer

import (
	"bytes"
	"io"
	"net/http"
)

// Peek returns a response's whole body, or nil if that is broken or longer than
// limit. Either way the response reads afterwards as if it had not been touched.
func Peek(resp *http.Response, limit int) ([]byte, error) {
	if resp.ContentLength > int64(limit) {
		return nil, nil
	}
	start, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
	var rest io.Reader = resp.Body
	if err != nil {
		rest = Failed(err)
	}
	ReadFrom(resp, io.MultiReader(bytes.NewReader(start), rest))
	if err != nil || len(start) > limit {
		return nil, err
	}
	return start, nil
}

// ReadFrom replaces what a response's body reads, but not what it closes.
func ReadFrom(resp *http.Response, content io.Reader) {
	resp.Body = struct {
		io.Reader
		io.Closer
	}{content, resp.Body}
}

// Failed returns a reader that repeats an error, which a response's body reports only once.
func Failed(err error) io.Reader { return failedReader{err} }

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }
