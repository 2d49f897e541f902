package proxy

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	// requestOverhead is about what a waiting request takes beside its body: a goroutine, and usual headers.
	requestOverhead = 16 << 10
	// usualHeaders is the size up to which headers are not counted.
	usualHeaders = 8 << 10
	// receiveWindow is how much net/http takes from an HTTP/2 connection before any handler reads it.
	receiveWindow = 1 << 20
)

var errNoRoom = apierror.New(http.StatusTooManyRequests, apierror.ReasonTooMany,
	"Too many requests from this address are unfinished or waiting. Send fewer at once.").After(time.Second)

var errTooManyAnswers = apierror.New(http.StatusTooManyRequests, apierror.ReasonTooMany,
	"Too many downloads or large answers are open at once. Read them to their end, or ask for fewer at once.").After(time.Second)

// What an open answer takes of the process's memory, as e2e/hostile measures it: buffers, goroutines,
// the connection to the cloud, and some room for the garbage collector.
const (
	streamedAnswer  = 192 << 10
	rewrittenAnswer = 384 << 10
	errorAnswer     = 48 << 10
	// tinyAnswer fits net/http's own buffer, so the handler never waits for its client.
	tinyAnswer = 3 << 10
)

// errorAnswerTime is how long an HTTP/2 client may take over one of the proxy's own answers.
const errorAnswerTime = 10 * time.Second

// errorAnswerOf counts apart from its owner's other answers, or one who has too many could not be told so.
func errorAnswerOf(d *request.Description) buffer.Answer {
	owner, _ := d.Owner()
	return buffer.Answer{Owner: "errors of " + owner, Address: d.Address, Bytes: errorAnswer}
}

// answerOf says whose memory an answer takes while its client does not read, and how much.
func answerOf(d *request.Description, resp *http.Response) buffer.Answer {
	answer := buffer.Answer{Address: d.Address}
	answer.Owner, _ = d.Owner()
	if resp.Body == http.NoBody || resp.ContentLength >= 0 && resp.ContentLength <= tinyAnswer {
		return answer
	}
	switch body := resp.Body.(type) {
	case *buffer.Body:
		answer.Bytes = 2 * (requestOverhead + cap(body.Data))
	case *rewritingReader:
		answer.Bytes = rewrittenAnswer
	default:
		answer.Bytes = streamedAnswer
	}
	return answer
}

// reserveHeaders counts large headers, which stay in memory for as long as their request waits.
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

// reserveWindow counts what an HTTP/2 client can send of streamed bodies while they wait.
func reserveWindow(memory *buffer.Reservation, r *http.Request) error {
	if !memory.Share(r.RemoteAddr, receiveWindow) {
		return errNoRoom
	}
	return nil
}
