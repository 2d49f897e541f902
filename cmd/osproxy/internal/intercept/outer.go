package intercept

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/redact"
	"github.com/osproxy/osproxy/internal/textfile"
	"github.com/osproxy/osproxy/internal/transport"
)

// A run inside another gives its clouds to the outer one, through these paths of
// the listener. With a proxy each, two guards on one record would wait for each other.
const (
	caPath       = "/v1/ca"
	cloudsPath   = "/v1/clouds"
	warningsPath = "/v1/warnings"
)

const (
	maxInnerRequest = 4 * textfile.MaxSize // a few files' worth of PEM text
	maxWarning      = 4 << 10
)

func (s *Server) serveInnerRun(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case caPath:
		_, _ = w.Write(s.caPEM)
	case warningsPath:
		sentence, _ := io.ReadAll(io.LimitReader(r.Body, maxWarning))
		s.Warn(redact.Printable(string(sentence)))
	case cloudsPath:
		var named Cloud
		if json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxInnerRequest), &named) != nil {
			http.Error(w, "the two runs are of different versions of osproxy", http.StatusBadRequest)
			return
		}
		redirectURL, err := s.Add(named)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, redirectURL)
	default:
		refuse(w, http.StatusBadRequest, "use this address as HTTPS_PROXY, not as OS_AUTH_URL.")
	}
}

// Outer is the Server of the run that this process is inside, by its URL.
type Outer string

// URL is Server.URL.
func (o Outer) URL() string { return string(o) }

// CA is Server.CA.
func (o Outer) CA() ([]byte, error) { return o.post(caPath, nil) }

// Warn is Server.Warn.
func (o Outer) Warn(sentence string) {
	_, _ = o.post(warningsPath, []byte(sentence)) // there is nowhere else to tell
}

// Add is Server.Add.
func (o Outer) Add(named Cloud) (redirectURL string, err error) {
	body, err := json.Marshal(named)
	if err != nil {
		return "", err
	}
	answer, err := o.post(cloudsPath, body)
	return string(answer), err
}

func (o Outer) post(path string, body []byte) ([]byte, error) {
	outer, err := url.Parse(string(o))
	if err != nil {
		return nil, errors.New("the outer run's address is not a URL") // which the parser's error would quote, password and all
	}
	request, err := http.NewRequest(http.MethodPost, "http://"+outer.Host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	transport.Authorise(request.Header, outer)
	answer, err := transport.New(transport.Options{Direct: true, SingleUse: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(io.LimitReader(answer.Body, textfile.MaxSize))
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the outer run answered: %s", bytes.TrimSpace(text))
	}
	return text, err
}
