package request

import (
	"net/http"
	"strings"
)

// IsJSON reports whether a message says that its body is JSON.
func IsJSON(header http.Header) bool {
	types := header["Content-Type"]
	if len(types) == 0 {
		return false
	}
	media, _, _ := strings.Cut(types[0], ";")
	return strings.HasSuffix(strings.ToLower(strings.TrimSpace(media)), "json")
}
