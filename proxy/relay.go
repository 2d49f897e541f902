package proxy

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/core/links"
	"github.com/osproxy/osproxy/internal/core/transport"
)

// fullRecord is a little under the most that TLS carries in one.
const fullRecord = 12 << 10

// prefetch reads a small document whole. One that breaks off can then be asked
// for again, and one that does not goes out in a single write.
func (x *exchange) prefetch(resp *http.Response) (*http.Response, error) {
	if resp.ContentLength <= 0 || resp.ContentLength > chunkSize || resp.Body == http.NoBody || !isJSON(resp.Header) || isGzipped(resp.Header) {
		return resp, nil
	}
	defer resp.Body.Close()
	body := x.room().in[:resp.ContentLength]
	if _, err := io.ReadFull(resp.Body, body); err != nil {
		return nil, err
	}
	resp.Body = &wholeBody{body}
	return resp, nil
}

// relay passes an answer to the client, with its links rewritten.
func (x *exchange) relay(resp *http.Response, hasCatalog bool) (err error) {
	if resp.StatusCode >= http.StatusBadRequest && x.misreadsErrorBodies() {
		resp.Body = http.NoBody
		delete(resp.Header, "Content-Length")
	}
	var rewriter *links.Rewriter
	if x.holdsLinks(resp) {
		rewriter = new(links.New(links.Kind{Catalog: hasCatalog, FlatProperties: x.service() == "image"}, x))
		delete(resp.Header, "Content-Length")
	}
	client := &download{ResponseWriter: x.w, control: *http.NewResponseController(x.w)}
	client.silence.Limit, client.silence.SetDeadline = x.Upstream.IdleTimeout, client.control.SetWriteDeadline

	if whole, ok := resp.Body.(*wholeBody); ok {
		body := whole.rest
		if rewriter != nil {
			room := x.room()
			room.out, _ = rewriter.Append(room.out[:0], body, true)
			body = room.out
		}
		if len(body) > 0 {
			resp.Header["Content-Length"] = []string{strconv.Itoa(len(body))}
		}
		x.writeHeader(resp)
		client.untimed = x.r.ProtoMajor == 2 && len(body) < fullRecord // see dropDeadlines
		_, err = client.Write(body)
		return err
	}
	if rewriter == nil || !isGzipped(resp.Header) {
		x.writeHeader(resp)
		return x.stream(client, resp.Body, rewriter, client.control.Flush)
	}
	plain, err := gunzip(resp.Body)
	if err != nil {
		return err
	}
	x.writeHeader(resp)
	compressor := x.buffers.compressor(client)
	defer x.buffers.compressors.Put(compressor)
	if err := x.stream(compressor, plain, rewriter, func() error { return nil }); err != nil {
		return err
	}
	return compressor.Close()
}

// misreadsErrorBodies is true of ncw/swift on HTTP/2, which Swift itself rarely
// offers. It then wraps an error that has a body, and rclone no longer knows a 404.
func (x *exchange) misreadsErrorBodies() bool {
	agent := x.r.UserAgent()
	return x.r.ProtoMajor == 2 && x.Route.Endpoint.HoldsObjects() && (strings.HasPrefix(agent, "rclone/") || strings.HasPrefix(agent, "goswift/"))
}

func (x *exchange) writeHeader(resp *http.Response) {
	dropHopHeaders(resp.Header)
	x.rewriteHeaders(resp.Header)
	header := x.w.Header()
	for name, values := range resp.Header {
		header[name] = values
	}
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http would guess one
	}
	x.closeAfterUpload()
	x.status = resp.StatusCode
	x.w.WriteHeader(resp.StatusCode)
}

// closeAfterUpload keeps the rest of an unread body from being taken for the next request.
func (x *exchange) closeAfterUpload() {
	if x.upload.unfinished() && x.r.ProtoMajor == 1 {
		x.w.Header().Set("Connection", "close")
	}
}

// stream copies a body as it arrives, through the rewriter if there is one.
func (x *exchange) stream(to io.Writer, from io.Reader, rewriter *links.Rewriter, flush func() error) error {
	if from == http.NoBody {
		return nil
	}
	room, pending := x.room(), 0
	for {
		n, readErr := from.Read(room.in[pending:])
		// While a document arrives in full TLS records, more is coming, and few large writes cost less than many small.
		for got := n; rewriter != nil && readErr == nil && got >= fullRecord && pending+n+fullRecord <= chunkSize; n += got {
			got, readErr = from.Read(room.in[pending+n:])
		}
		chunk, unread := room.in[:pending+n], []byte(nil)
		if rewriter != nil {
			room.out, unread = rewriter.Append(room.out[:0], chunk, readErr == io.EOF)
			chunk = room.out
		}
		if _, err := to.Write(chunk); err != nil || readErr == io.EOF {
			return err
		}
		if err := flush(); err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
		pending = copy(room.in[:], unread)
	}
}

// dropDeadlines frees the timers of an HTTP/2 stream that the client has closed.
// net/http starts one even after the close, and it would keep the whole connection
// in memory. A small answer's stream may close that early too, so it gets none.
func (x *exchange) dropDeadlines() {
	if x.r.ProtoMajor == 2 && x.r.Context().Err() != nil {
		control := http.NewResponseController(x.w)
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
	}
}

// download is the way to a client, which may be slow but may not stall.
type download struct {
	http.ResponseWriter
	control http.ResponseController
	silence transport.Silence
	untimed bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.untimed {
		d.silence.Renew()
	}
	if len(p) == 0 {
		return 0, nil // after a 204, HTTP/2 takes even this for an error
	}
	return d.ResponseWriter.Write(p)
}
