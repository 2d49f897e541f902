package request

import (
	"net/http"
	"strings"
)

// IsRead reports whether a request may be repeated whatever became of it.
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// IsJSON reports whether a message says that its body is JSON.
func IsJSON(header http.Header) bool {
	types := header["Content-Type"]
	if len(types) == 0 {
		return false
	}
	media, _, _ := strings.Cut(types[0], ";")
	return strings.HasSuffix(strings.ToLower(strings.TrimSpace(media)), "json")
}
