// Package apierror is the one place where the proxy's own answers are written.
package apierror

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Error is an answer that the proxy gives in place of the cloud's.
type Error struct {
	Status int
	// Message names the cause and the next step. Strangers read it.
	Message string
	// Reason labels a refusal in the metrics. It is empty for a failure.
	Reason     string
	RetryAfter time.Duration
	Header     http.Header
}

// New returns an Error with a formatted message.
func New(status int, reason, format string, args ...any) *Error {
	return &Error{Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// After asks the client to come back after wait.
func (e *Error) After(wait time.Duration) *Error {
	e.RetryAfter = max(wait, time.Second)
	return e
}

func (e *Error) Error() string { return "osproxy: " + e.Message }

// Seconds spells a delay as every client can parse it: whole, and at least 1.
func Seconds(delay time.Duration) string {
	return strconv.FormatInt(max(1, int64((delay+time.Second-1)/time.Second)), 10)
}

// Audience is a kind of request whose clients would miss or mishandle a plain 429.
type Audience struct {
	// DNS: designateclient takes a 429 for success, and reads a top-level message.
	DNS bool
	// Objects: rclone retries only a refusal that has no body.
	Objects bool
	// Upload: gophercloud repeats an upload after a 429 without rewinding it.
	Upload bool
	// VersionDocument: keystoneauth takes a 429 for "no such version", and guesses.
	VersionDocument bool
}

type detail struct {
	Code    int    `json:"code"`
	Title   string `json:"title"`
	Message string `json:"message"`
}

// Write sends the error, and returns the status that it chose.
func (e *Error) Write(w http.ResponseWriter, to Audience) int {
	status, header := e.Status, w.Header()
	throttled := status == http.StatusTooManyRequests
	if throttled && (to.DNS || to.Upload || to.VersionDocument) {
		status = http.StatusServiceUnavailable
	}
	maps.Copy(header, e.Header)
	if e.RetryAfter > 0 {
		header.Set("Retry-After", Seconds(e.RetryAfter))
	}
	if throttled && to.Objects {
		w.WriteHeader(status)
		return status
	}
	text := detail{status, http.StatusText(status), e.Error()}
	var body any = struct {
		Error detail `json:"error"`
	}{text}
	if to.DNS {
		body = text
	}
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true)) // fails only if the client has gone
	return status
}
