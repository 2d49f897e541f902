package buffer

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// Real lists shrink by up to about 50 to 1. An answer is refused once it is past both of these.
const (
	maxInflation  = 200
	freeInflation = 64 << 20
)

var errBomb = errors.New("the answer inflates more than 200-fold")

// IsGzipped reports whether gzip is a message's one coding.
func IsGzipped(header http.Header) bool {
	coding := header["Content-Encoding"]
	return len(coding) == 1 && strings.EqualFold(coding[0], "gzip")
}

type countingReader struct {
	io.Reader
	bytes int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type inflater struct{ packed, plain countingReader }

// Gunzip reads a gzip stream, unless it is a decompression bomb.
func Gunzip(packed io.Reader) (io.Reader, error) {
	f := &inflater{packed: countingReader{Reader: packed}}
	plain, err := gzip.NewReader(&f.packed)
	f.plain.Reader = plain
	return f, err
}

func (f *inflater) Read(p []byte) (int, error) {
	if f.plain.bytes > max(freeInflation, maxInflation*f.packed.bytes) {
		return 0, errBomb
	}
	return f.plain.Read(p)
}
