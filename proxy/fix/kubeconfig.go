package fix

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	maxKubeconfig = 128 << 10
	storeTimeout  = 5 * time.Second
)

var clusterCertPath = regexp.MustCompile(`/api/v3/projects/[^/]+/clusters/([^/]+)/clustercert/?$`)

// readsKubeconfig needs a caller and the whole request, since they say whose answer it is.
func readsKubeconfig(d *request.Description, req *http.Request) bool {
	isCCE := slices.Contains([]string{"ccev2.0", "cce", catalog.Unknown}, d.Service())
	return isCCE && d.Identity.User.ID != "" && !request.IsStreamed(req) && clusterCertPath.MatchString(req.URL.Path)
}

// keepKubeconfig always asks the cloud, which still decides who may have the
// kubeconfig, and then gives the last answer if only the credential is new.
func (s *stage) keepKubeconfig(d *request.Description, req *http.Request) (*http.Response, error) {
	answer, err := s.send(req)
	if err != nil || answer.StatusCode != http.StatusOK {
		return answer, err
	}
	text, _ := buffer.Peek(answer, maxKubeconfig) // the client gets any error
	fresh, ok := parseKubeconfig(text)
	if !ok {
		return answer, nil
	}

	var body []byte
	if kept, ok := req.Body.(*buffer.Body); ok {
		body = kept.Data
	}
	ctx, cancel := context.WithTimeout(req.Context(), storeTimeout)
	defer cancel()
	offer := entry{
		request:  []string{d.Identity.User.ID, d.Identity.Project.ID, req.Method, req.URL.Host, req.URL.Path, req.URL.RawQuery, string(body)},
		cluster:  clusterCertPath.FindStringSubmatch(req.URL.Path)[1],
		text:     text,
		keepTill: fresh.renewAt,
	}
	chosen, err := s.vault.exchange(ctx, offer, func(lastText []byte) bool {
		last, ok := parseKubeconfig(lastText)
		return ok && bytes.Equal(last.rest, fresh.rest)
	})
	if err != nil {
		s.log.Warn("cannot keep a kubeconfig, so the client gets a new certificate", "error", err)
		return answer, nil
	}
	if !bytes.Equal(chosen, text) {
		s.count(config.Kubeconfig)
		buffer.ReadFrom(answer, bytes.NewReader(chosen))
		answer.ContentLength = int64(len(chosen))
		answer.Header.Set("Content-Length", strconv.Itoa(len(chosen)))
		answer.Header.Del("Etag")
	}
	if err := s.vault.sweep(ctx); err != nil {
		s.log.Warn("cannot drop old kubeconfigs", "error", err)
	}
	return answer, nil
}

type kubeconfig struct {
	// rest is all but the client certificates and keys, in canonical form.
	rest jsontext.Value
	// renewAt is when the first certificate has a third of its life left.
	renewAt time.Time
}

// parseKubeconfig fails unless every user has a client certificate.
func parseKubeconfig(text []byte) (parsed kubeconfig, ok bool) {
	//nolint:staticcheck // it does not know embed, which gathers all other members
	var document struct {
		Users []struct {
			User struct {
				Certificate []byte         `json:"client-certificate-data"`
				Key         string         `json:"client-key-data"`
				Rest        jsontext.Value `json:",embed"`
			} `json:"user"`
			Rest jsontext.Value `json:",embed"`
		} `json:"users"`
		Rest jsontext.Value `json:",embed"`
	}
	if json.Unmarshal(text, &document) != nil || len(document.Users) == 0 {
		return parsed, false
	}
	var renewals []time.Time
	for i := range document.Users {
		user := &document.Users[i].User
		block, _ := pem.Decode(user.Certificate)
		if block == nil {
			return parsed, false
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return parsed, false
		}
		life := certificate.NotAfter.Sub(certificate.NotBefore)
		renewals = append(renewals, certificate.NotAfter.Add(-life/3))
		user.Certificate, user.Key = nil, ""
	}
	rest, err := json.Marshal(document)
	if err != nil {
		return parsed, false
	}
	parsed = kubeconfig{rest: rest, renewAt: slices.MinFunc(renewals, time.Time.Compare)}
	err = parsed.rest.Canonicalize(jsontext.CanonicalizeRawInts(false))
	return parsed, err == nil
}
