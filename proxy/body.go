package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/transport"
)

const (
	// maxKeptBody is the largest body that is kept, so that its request can be sent again.
	maxKeptBody = 64 << 10
	// firstRead is the room for a body of unknown length. It doubles as the body arrives.
	firstRead = 4 << 10
	// keptBodyTime is how long a client may take over a body that is kept.
	keptBodyTime = 30 * time.Second
	// lingerTime is how long a client that is still sending gets to notice its answer.
	lingerTime = time.Second
)

// requestBody is the client's body, either kept in memory or streamed. It is nil if there is none.
type requestBody struct {
	request *http.Request
	memory  *buffer.Reservation
	control *http.ResponseController
	idle    transport.IdleDeadline

	kept   []byte
	isKept bool
	atEOF  atomic.Bool

	mu    sync.Mutex
	ended bool
}

func newRequestBody(w http.ResponseWriter, r *http.Request, memory *buffer.Reservation, idleTimeout time.Duration) *requestBody {
	if r.ContentLength == 0 {
		return nil
	}
	b := &requestBody{request: r, memory: memory, control: http.NewResponseController(w)}
	b.idle.Timeout, b.idle.Set = idleTimeout, b.control.SetReadDeadline
	return b
}

func (b *requestBody) streamed() bool { return b != nil && !b.isKept }

func (b *requestBody) bytes() []byte {
	if b == nil {
		return nil
	}
	return b.kept
}

// keepIfSmall reads a body of a known, small size. That also lets net/http
// notice a client that leaves while its request waits.
func (b *requestBody) keepIfSmall() error {
	if !b.streamed() {
		return nil
	}
	size := b.request.ContentLength
	if size > 0 && size <= maxKeptBody && b.request.Header["Expect"] == nil {
		// With no room it is streamed, which only rules out a retry.
		if err := b.keep(maxKeptBody); !errors.Is(err, errNoRoom) {
			return err
		}
	}
	_ = b.control.EnableFullDuplex() // Swift answers a bulk upload while it arrives; HTTP/2 needs no asking
	return nil
}

// keep reads the body if it is within limit. A longer one is of no use afterwards.
func (b *requestBody) keep(limit int64) error {
	if b == nil || b.request.ContentLength > limit {
		return nil
	}
	content, err := b.readUpTo(int(limit) + 1)
	if err != nil {
		return err
	}
	if int64(len(content)) <= limit {
		b.kept, b.isKept = content, true
		b.atEOF.Store(true)
		delete(b.request.Header, "Expect")
	}
	return nil
}

// readUpTo reserves its memory before it reads.
func (b *requestBody) readUpTo(limit int) ([]byte, error) {
	room := firstRead
	if b.request.ContentLength > 0 {
		room = int(b.request.ContentLength) + 1 // the last byte is for seeing the end
	}
	if !b.memory.Grow(requestOverhead + room) {
		return nil, errNoRoom
	}
	_ = b.control.SetReadDeadline(time.Now().Add(min(keptBodyTime, b.idle.Timeout))) // a closed connection fails the read
	content := make([]byte, 0, room)
	for len(content) < limit {
		if len(content) == cap(content) {
			if !b.memory.Grow(len(content)) {
				return nil, errNoRoom
			}
			content = append(make([]byte, 0, 2*len(content)), content...)
		}
		n, err := b.request.Body.Read(content[len(content):cap(content)])
		content = content[:len(content)+n]
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", transport.ErrBody, err)
		}
	}
	return content, nil
}

// Read streams the body.
func (b *requestBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.atEOF.Load():
		return 0, io.EOF
	case b.ended:
		return 0, http.ErrBodyReadAfterClose
	}
	b.idle.Renew()
	n, err := b.request.Body.Read(p)
	b.atEOF.Store(err == io.EOF)
	return n, err
}

// unfinished reports whether the client may have more to send.
func (b *requestBody) unfinished() bool { return b != nil && !b.atEOF.Load() }

// end stops the transport from reading on after the handler is done, which net/http forbids.
func (b *requestBody) end() {
	if !b.unfinished() {
		return
	}
	b.idle.End(lingerTime)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = true
}
