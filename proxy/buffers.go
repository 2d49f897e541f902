package proxy

import (
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// chunkSize is how much of a body is handled at once. It must exceed links.MaxLink.
const chunkSize = 64 << 10

// scratch is the memory that one answer passes through.
type scratch struct {
	in  [chunkSize]byte
	out []byte
}

// buffers are reused between requests. The zero value is ready.
type buffers struct {
	scratches, compressors sync.Pool
}

func (x *exchange) room() *scratch {
	if x.scratch == nil {
		if x.scratch, _ = x.buffers.scratches.Get().(*scratch); x.scratch == nil {
			x.scratch = new(scratch)
		}
	}
	return x.scratch
}

func (b *buffers) release(s *scratch) {
	if s != nil && cap(s.out) <= 8*chunkSize {
		b.scratches.Put(s)
	}
}

func (b *buffers) compressor(w io.Writer) *gzip.Writer {
	if compressor, ok := b.compressors.Get().(*gzip.Writer); ok {
		compressor.Reset(w)
		return compressor
	}
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	return compressor
}

// wholeBody is a body that is already in memory.
type wholeBody struct{ rest []byte }

func (b *wholeBody) Read(p []byte) (int, error) {
	n := copy(p, b.rest)
	if b.rest = b.rest[n:]; len(b.rest) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (*wholeBody) Close() error { return nil }
