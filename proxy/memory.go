package proxy

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/buffer"
)

const (
	// requestOverhead is about what a waiting request takes beside its body: a goroutine, and usual headers.
	requestOverhead = 16 << 10
	// usualHeaders is the size up to which headers are not counted.
	usualHeaders = 8 << 10
	// receiveWindow is how much net/http takes from an HTTP/2 connection before any handler reads it.
	receiveWindow = 1 << 20
)

var errNoRoom = apierror.New(http.StatusTooManyRequests, apierror.ReasonHeld,
	"Too many requests from this address are unfinished or waiting. Send fewer at once.").After(time.Second)

// reserveHeaders counts large headers, which stay in memory for as long as their request is held.
func reserveHeaders(memory *buffer.Reservation, r *http.Request) error {
	const perField = 64 // its place in the map
	size := len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += perField + len(name) + len(value)
		}
	}
	if size > usualHeaders && !memory.Grow(size) {
		return errNoRoom
	}
	return nil
}

// reserveWindow counts what an HTTP/2 client can send of streamed bodies while they are held.
func reserveWindow(memory *buffer.Reservation, r *http.Request) error {
	if !memory.Share(r.RemoteAddr, receiveWindow) {
		return errNoRoom
	}
	return nil
}
