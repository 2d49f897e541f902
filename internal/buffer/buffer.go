// Package buffer keeps bodies in memory that is reused between requests, and bounds that memory.
package buffer

import (
	"io"
	"net/http"
	"strconv"
	"sync"
)

// Size is the least capacity of a buffer, and how much of a stream is handled at once.
const Size = 64 << 10

// maxPooled keeps one large answer from pinning its memory.
const maxPooled = 8 * Size

var pool = sync.Pool{New: func() any { return new(make([]byte, 0, Size)) }}

// Body is a whole body. A stage that finds one in a response may use Data in
// place of reading it, until Close.
type Body struct {
	Data   []byte
	offset int
	pooled *[]byte
}

// Get returns an empty Body to append to. Close gives its memory back.
func Get() *Body {
	pooled := pool.Get().(*[]byte)
	return &Body{Data: (*pooled)[:0], pooled: pooled}
}

// Of returns a Body that reads data and leaves it alone, so several may share it.
func Of(data []byte) *Body { return &Body{Data: data} }

func (b *Body) Read(p []byte) (int, error) {
	n := copy(p, b.Data[b.offset:])
	b.offset += n
	if b.offset == len(b.Data) {
		return n, io.EOF
	}
	return n, nil
}

// Close empties the Body.
func (b *Body) Close() error {
	if b.pooled != nil && cap(b.Data) <= maxPooled {
		*b.pooled = b.Data
		pool.Put(b.pooled)
	}
	*b = Body{}
	return nil
}

// SetIn makes b a response's body, and states its length. The caller closes the old body.
func (b *Body) SetIn(resp *http.Response) {
	resp.Body, resp.ContentLength = b, int64(len(b.Data))
	if len(b.Data) == 0 {
		delete(resp.Header, "Content-Length") // a 204 may not have one
		return
	}
	resp.Header["Content-Length"] = []string{strconv.Itoa(len(b.Data))}
}
