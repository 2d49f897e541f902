package proxy

import (
	"errors"
	"io"
	"net/http"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/links"
)

// rewriteStream passes a response's body through the rewriter as it is read.
func rewriteStream(resp *http.Response, rewriter links.Rewriter) (*http.Response, error) {
	delete(resp.Header, "Content-Length")
	resp.ContentLength = -1
	stream := &rewritingReader{source: resp.Body, closer: resp.Body, rewriter: rewriter, in: chunks.Get().(*[chunkSize]byte), out: buffer.Get()}
	resp.Body = stream
	if buffer.IsGzipped(resp.Header) {
		plain, err := buffer.Gunzip(stream.source)
		if err != nil {
			_ = stream.Close()
			return nil, err
		}
		stream.source, stream.deflater = plain, new(deflater)
	}
	return resp, nil
}

// rewritingReader rewrites a document as it arrives.
type rewritingReader struct {
	source   io.Reader
	closer   io.Closer
	rewriter links.Rewriter
	deflater *deflater // nil for a plain document
	in       *[chunkSize]byte
	unread   int // what the rewriter has left, at the start of in
	out      *buffer.Body
	ready    []byte // what has been rewritten, and not read
	err      error  // of source
}

func (r *rewritingReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		chunk := r.fill()
		last := errors.Is(r.err, io.EOF)
		rewritten, unread := r.rewriter.Append(r.out.Data[:0], chunk, last)
		r.out.Data, r.ready = rewritten, rewritten
		if r.deflater != nil {
			r.ready = r.deflater.pack(rewritten, last)
		}
		r.unread = copy(r.in[:], unread)
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	if len(r.ready) == 0 {
		return n, r.err
	}
	return n, nil
}

// fill reads on while full TLS records arrive: more is coming then, and a few
// large writes cost less than many small ones.
func (r *rewritingReader) fill() []byte {
	chunk := r.in[:r.unread]
	for {
		var n int
		n, r.err = r.source.Read(chunk[len(chunk):chunkSize])
		chunk = chunk[:len(chunk)+n]
		hasRoom := len(chunk)+fullRecord <= chunkSize
		if r.err != nil || n < fullRecord || !hasRoom {
			return chunk
		}
	}
}

func (r *rewritingReader) Close() error {
	if r.in != nil {
		chunks.Put(r.in)
		r.in = nil
	}
	_ = r.out.Close() // it is memory
	return r.closer.Close()
}
