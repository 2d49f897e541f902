package auth

import (
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/transport"
)

// outcomeOf says what became of the password in a request.
func outcomeOf(answer *keystone.Answer, err error) Outcome {
	switch {
	case errors.Is(err, transport.ErrUnsent):
		return Unchecked
	case err != nil:
		return Lost
	case answer.Succeeded(), answer.Status == http.StatusUnauthorized && answer.Header.Get(receiptHeader) != "":
		return Accepted
	case answer.Status == http.StatusUnauthorized:
		var body struct {
			Error struct {
				Message string `json:"message"`
			} `json:"error"`
		}
		if json.Unmarshal(answer.Body, &body) == nil && strings.HasPrefix(body.Error.Message, "The password is expired") {
			return Expired
		}
		return Refused
	case answer.Busy(), answer.Status < http.StatusInternalServerError && answer.Status != http.StatusRequestTimeout:
		return Unchecked
	}
	return Lost
}
