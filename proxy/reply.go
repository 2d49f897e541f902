package proxy

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/request"
)

// fullRecord is a little under the most that one TLS record carries.
const fullRecord = 12 << 10

// chunkSize is how much of a stream is relayed at once, and stays in memory while its client does not read.
const chunkSize = 32 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// reply is the way back to a client, which may be slow but may not stall.
type reply struct {
	writer  http.ResponseWriter
	request *http.Request
	body    *requestBody
	control http.ResponseController
	idle    transport.IdleDeadline

	status int             // once it is sent
	own    *apierror.Error // if the proxy answered itself
}

func (r *reply) begin(w http.ResponseWriter, req *http.Request, body *requestBody, idleTimeout time.Duration) {
	r.writer, r.request, r.body = w, req, body
	r.control = *http.NewResponseController(w)
	r.idle.Timeout, r.idle.Set = idleTimeout, r.control.SetWriteDeadline
}

// relay passes the cloud's answer on.
func (r *reply) relay(d *request.Description, resp *http.Response) error {
	body := resp.Body
	if resp.StatusCode >= http.StatusBadRequest && r.misreadsErrorBodies(d) {
		body = http.NoBody
		delete(resp.Header, "Content-Length")
	}
	r.writeHeader(resp)
	if whole, ok := body.(*buffer.Body); ok {
		return r.writeWhole(whole.Data)
	}
	if body == http.NoBody {
		return nil
	}
	return r.stream(body)
}

// misreadsErrorBodies is true of ncw/swift on HTTP/2, which Swift itself rarely
// offers. It then wraps an error that has a body, and rclone no longer knows a 404.
func (r *reply) misreadsErrorBodies(d *request.Description) bool {
	usesLibrary := strings.HasPrefix(d.UserAgent, "rclone/") || strings.HasPrefix(d.UserAgent, "goswift/")
	return usesLibrary && r.isHTTP2() && d.Route.Endpoint.IsObjectStore()
}

func (r *reply) isHTTP2() bool { return r.request.ProtoMajor == 2 }

func (r *reply) writeHeader(resp *http.Response) {
	dropHopHeaders(resp.Header)
	header := r.writer.Header()
	maps.Copy(header, resp.Header)
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http would guess one
	}
	r.closeAfterUnreadBody()
	r.status = resp.StatusCode
	r.writer.WriteHeader(resp.StatusCode)
}

// writeError sends the proxy's own answer.
func (r *reply) writeError(own *apierror.Error, to apierror.Audience) {
	r.closeAfterUnreadBody()
	r.own, r.status = own, own.Write(r.writer, to)
}

// closeAfterUnreadBody keeps the rest of a request's body from being taken for the next request.
func (r *reply) closeAfterUnreadBody() {
	if r.body.unfinished() && !r.isHTTP2() {
		r.writer.Header().Set("Connection", "close")
	}
}

func (r *reply) writeWhole(body []byte) error {
	if len(body) >= fullRecord {
		return r.send(body)
	}
	// The stream of a small answer may close before its timer is started: see end.
	if !r.isHTTP2() {
		r.idle.Renew()
	}
	return r.write(body)
}

// stream copies a body as it arrives.
func (r *reply) stream(body io.Reader) error {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	for {
		n, readErr := body.Read(chunk[:])
		if readErr == io.EOF {
			return r.writeWhole(chunk[:n])
		}
		if err := cmp.Or(r.send(chunk[:n]), readErr); err != nil {
			return err
		}
	}
}

// send writes and flushes.
func (r *reply) send(p []byte) error {
	r.idle.Renew()
	if err := r.write(p); err != nil {
		return err
	}
	return r.control.Flush()
}

// flushWithin gives the client a last deadline for what has been written.
func (r *reply) flushWithin(longest time.Duration) {
	r.idle.End(longest)
	_ = r.control.Flush() // the client has gone, or is cut off
}

func (r *reply) write(p []byte) error {
	if len(p) == 0 {
		return nil // after a 204, HTTP/2 takes even this for an error
	}
	_, err := r.writer.Write(p)
	return err
}

// end frees the timers of an HTTP/2 stream that the client has closed. net/http
// starts one even after the close, and it would keep the whole connection in memory.
func (r *reply) end() {
	if r.isHTTP2() && r.request.Context().Err() != nil {
		_ = r.control.SetReadDeadline(time.Time{}) // the client has gone, so failure costs nothing
		_ = r.control.SetWriteDeadline(time.Time{})
	}
}
