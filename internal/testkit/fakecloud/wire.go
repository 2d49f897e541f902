package fakecloud

import (
	"crypto/sha256"
	"encoding/hex"
	stdjson "encoding/json"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBody = 114688 // oslo.middleware's default

// object is a JSON wrapper that is written in one place and never read.
type object map[string]any

type link struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

type reply struct {
	status int
	header http.Header
	body   any
}

func (a reply) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	maps.Copy(w.Header(), a.header.Clone())
	if a.body == nil {
		w.WriteHeader(a.status)
		return
	}
	body, err := json.Marshal(a.body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(a.status)
	_, _ = w.Write(body)
}

func failure(status int, message string) reply {
	return reply{status: status, body: object{"error": object{"code": status, "message": message, "title": http.StatusText(status)}}}
}

func notFound() reply { return failure(http.StatusNotFound, "The resource could not be found.") }

func invalid(field string) reply {
	return failure(http.StatusBadRequest, "Invalid input for field "+field+".")
}

// unauthorized is the one answer to a wrong password, a wrong project and a locked account.
func (c *Cloud) unauthorized() reply {
	return c.challenge("The request you have made requires authentication.")
}

func (c *Cloud) challenge(message string) reply {
	answer := failure(http.StatusUnauthorized, message)
	answer.header = http.Header{"Www-Authenticate": {`Keystone uri="` + c.AuthURL() + `"`}}
	return answer
}

// locked serves handle under the cloud's lock.
func (c *Cloud) locked(handle func(*http.Request) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := func() reply {
			c.mu.Lock()
			defer c.mu.Unlock()
			return handle(r)
		}()
		answer.ServeHTTP(w, r)
	}
}

// withBody reads a request's JSON before it takes the lock.
func withBody[T any](c *Cloud, handle func(*http.Request, T) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		switch raw, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1)); {
		case len(raw) > maxBody:
			failure(http.StatusRequestEntityTooLarge, "Request is too large.").ServeHTTP(w, r)
		case err != nil || decodeAsPython(raw, &body) != nil:
			invalid("body").ServeHTTP(w, r)
		default:
			c.locked(func(r *http.Request) reply { return handle(r, body) })(w, r)
		}
	}
}

// decodeAsPython obeys a byte order mark, matches keys by case, and lets a
// repeated key replace the whole of its earlier value.
func decodeAsPython(raw []byte, into any) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return err
	}
	var tree any
	if err := stdjson.Unmarshal(text, &tree); err != nil {
		return err
	}
	text, err = json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func idOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }
