package proxy

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
)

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

var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return compressor
}}

// gzipHeader says deflate, with no name and no time.
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// deflater makes a gzip stream. It packs each chunk by itself, since a
// gzip.Writer would keep 1 MB for as long as the client takes to read.
type deflater struct {
	packed         bytes.Buffer
	begun          bool
	checksum, size uint32
}

// pack returns the stream's next bytes, which are good until the next call.
func (d *deflater) pack(chunk []byte, last bool) []byte {
	d.packed.Reset()
	if !d.begun {
		d.packed.WriteString(gzipHeader)
		d.begun = true
	}
	d.checksum = crc32.Update(d.checksum, crc32.IEEETable, chunk)
	d.size += uint32(len(chunk))

	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&d.packed)
	_, _ = compressor.Write(chunk) // it writes to memory
	if last {
		_ = compressor.Close()
		_ = binary.Write(&d.packed, binary.LittleEndian, []uint32{d.checksum, d.size})
	} else {
		_ = compressor.Flush()
	}
	return d.packed.Bytes()
}
