package request

import (
	"context"
	"net/http"
)

type sendOnceKey struct{}

// SendOnce marks a context whose request must not leave twice, whatever the answer.
func SendOnce(ctx context.Context) context.Context {
	return context.WithValue(ctx, sendOnceKey{}, true)
}

// IsStreamed reports whether a request's body comes straight from the client.
func IsStreamed(req *http.Request) bool { return req.Body != nil && req.GetBody == nil }

// CanResend reports whether a request that has left could leave again. Whether
// that is harmless depends on its method and its answer.
func CanResend(req *http.Request) bool {
	return !IsStreamed(req) && req.Context().Value(sendOnceKey{}) == nil
}
