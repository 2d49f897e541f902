package report

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/internal/redact"
	"github.com/osproxy/osproxy/proxy"
)

const maxReason = 200

var (
	// Services and vendors spell an error in many ways, at any depth.
	messageFields = []string{"message", "faultstring", "detail", "error_msg"}
	typeFields    = []string{"type", "error_code"}
	// aboutState are the statuses whose messages tell of quotas, rights and resources. Others may quote the input.
	aboutState = []int{http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests}

	errorType = regexp.MustCompile(`^[A-Za-z][\w.]{0,60}$`)
	// keyLike is longer than any id.
	keyLike = regexp.MustCompile(`[\w+=%-]{40,}`)
)

// reasonOf is what the cloud, or the proxy, said of an error. Where that
// might quote a body or a query, and so a password, it is only the error's type.
func reasonOf(f proxy.Finished, answer []byte) string {
	message := firstField(answer, messageFields)
	sentInput := f.Request.ContentLength != 0 || f.Request.URL.RawQuery != ""
	switch {
	case f.Error != nil:
		message = f.Error.Error()
	case message == "" || sentInput && !slices.Contains(aboutState, f.Status):
		message = errorType.FindString(firstField(answer, typeFields))
	}
	if f.Token != "" {
		message = strings.ReplaceAll(message, f.Token, "***")
	}
	message, _, _ = strings.Cut(strings.TrimSpace(message), "\n") // a traceback may follow
	return cut(keyLike.ReplaceAllString(redact.URLs(message), "***"), maxReason)
}

// firstField returns the first text in a JSON document that has one of the names.
func firstField(document []byte, names []string) string {
	decoder := jsontext.NewDecoder(bytes.NewReader(document), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return ""
		}
		if token.Kind() != '"' {
			continue
		}
		kind, length := decoder.StackIndex(decoder.StackDepth())
		isValue := kind == '{' && length%2 == 0
		if isValue && slices.Contains(names, decoder.StackPointer().LastToken()) {
			return token.String()
		}
	}
}
