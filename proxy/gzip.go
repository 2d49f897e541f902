package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// Real lists shrink by up to about 50 to 1. An answer is refused once it is past both of these.
const (
	maxInflation  = 200
	freeInflation = 64 << 20
)

var errBomb = errors.New("the answer inflates more than 200-fold")

func isGzipped(header http.Header) bool {
	coding := header["Content-Encoding"]
	return len(coding) == 1 && strings.EqualFold(coding[0], "gzip")
}

// acceptOnlyGzip narrows a request to the one coding that links can be read in.
func acceptOnlyGzip(header http.Header) {
	accepted := header["Accept-Encoding"]
	switch {
	case accepted == nil, len(accepted) == 1 && accepted[0] == "gzip":
	case acceptsGzip(header):
		header["Accept-Encoding"] = append(accepted[:0], "gzip")
	default:
		delete(header, "Accept-Encoding")
	}
}

func acceptsGzip(header http.Header) bool {
	return slices.ContainsFunc(values(header, "Accept-Encoding"), func(coding string) bool {
		name, parameter, _ := strings.Cut(coding, ";")
		weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
		isDeclined := err == nil && weight <= 0
		return strings.EqualFold(strings.TrimSpace(name), "gzip") && !isDeclined
	})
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

// inflater reads a gzip stream, unless it is a decompression bomb.
type inflater struct{ packed, plain countingReader }

func gunzip(packed io.Reader) (io.Reader, error) {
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

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return compressor
}}

// deflater reads a stream as gzip.
type deflater struct {
	plain      io.ReadCloser
	compressor *gzip.Writer
	packed     bytes.Buffer
	err        error // of plain
}

func newDeflater(plain io.ReadCloser) *deflater {
	d := &deflater{plain: plain, compressor: compressors.Get().(*gzip.Writer)}
	d.compressor.Reset(&d.packed)
	return d
}

func (d *deflater) Read(p []byte) (int, error) {
	for d.packed.Len() == 0 && d.err == nil {
		var n int
		n, d.err = d.plain.Read(p)
		_, _ = d.compressor.Write(p[:n]) // it writes to memory
		if errors.Is(d.err, io.EOF) {
			_ = d.compressor.Close()
		}
	}
	if d.packed.Len() == 0 {
		return 0, d.err
	}
	return d.packed.Read(p)
}

func (d *deflater) Close() error {
	if d.compressor != nil {
		compressors.Put(d.compressor)
		d.compressor = nil
	}
	return d.plain.Close()
}
