package proxy

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// Real lists shrink by up to about 50 to 1. Past both of these, an answer is a bomb.
const (
	maxInflation  = 200
	freeInflation = 64 << 20
)

var errBomb = errors.New("the answer inflates more than 200-fold")

func isGzipped(header http.Header) bool {
	coding := header["Content-Encoding"]
	return len(coding) == 1 && strings.EqualFold(coding[0], "gzip")
}

func acceptsGzip(header http.Header) bool {
	return slices.ContainsFunc(values(header, "Accept-Encoding"), func(coding string) bool {
		name, parameter, _ := strings.Cut(coding, ";")
		weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
		return strings.EqualFold(strings.TrimSpace(name), "gzip") && (err != nil || weight > 0)
	})
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type inflater struct{ packed, plain counter }

func gunzip(packed io.Reader) (io.Reader, error) {
	f := &inflater{packed: counter{Reader: packed}}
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
