//go:build bench && linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const (
	tokensPath = "/identity/v3/auth/tokens"
	serverPath = "/v2.1/servers/one"
	objectPath = "/swift/v1/container/object"

	// bigCatalogToken is the one token whose catalog is 50 KB.
	bigCatalogToken = "user-with-many-regions"
	rightPassword   = "right"
)

// cloud answers from memory, so that it is never the slow part. A token is its user's name.
type cloud struct {
	*httptest.Server
	mux *http.ServeMux
	// CertFile and KeyFile serve the cloud and every proxy. The certificate is its own CA.
	CertFile, KeyFile string
	roots             *x509.CertPool
}

func startCloud(dir string) (*cloud, error) {
	c := &cloud{mux: http.NewServeMux(), CertFile: filepath.Join(dir, "tls.pem"), KeyFile: filepath.Join(dir, "tls.pem.key")}
	if err := writeCertificate(c.CertFile, c.KeyFile); err != nil {
		return nil, err
	}
	certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, err
	}
	c.Server = httptest.NewUnstartedServer(c.mux)
	c.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	c.Config.ErrorLog = log.New(io.Discard, "", 0) // killed proxies leave handshakes unfinished
	c.StartTLS()
	c.roots = x509.NewCertPool()
	c.roots.AddCert(c.Certificate())

	c.serveKeystone()
	for _, reply := range smallReplies(c.URL) {
		c.serve(reply.path, []byte(reply.body), "")
	}
	c.mux.HandleFunc("GET "+objectPath, func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.ParseInt(r.FormValue("size"), 10, 64)
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", r.FormValue("size"))
		_, _ = io.CopyN(w, blank{}, size) // the client counts
	})
	c.mux.HandleFunc("PUT "+objectPath, func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body) // the client compares
		io.WriteString(w, strconv.FormatInt(size, 10))
	})
	return c, nil
}

// blank is an endless stream that costs nothing to make.
type blank struct{}

func (blank) Read(p []byte) (int, error) { return len(p), nil }

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("X-Openstack-Request-Id", "req-9b3c5e0a-7d41-4f6e-8a2b-1c0d9e8f7a6b")
	w.WriteHeader(status)
	w.Write(body)
}

// serve adds a document, which has the given Content-Encoding.
func (c *cloud) serve(path string, body []byte, encoding string) {
	c.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Accept-Encoding"), encoding) {
			w.WriteHeader(http.StatusNotAcceptable)
			return
		}
		if encoding != "" {
			w.Header().Set("Content-Encoding", encoding)
		}
		writeJSON(w, http.StatusOK, body)
	})
}

func (c *cloud) serveKeystone() {
	expires, small := time.Now().Add(24*time.Hour), catalog(c.URL, 1)
	big := tokenBody(bigCatalogToken, catalog(c.URL, 50_000), expires)
	answer := func(w http.ResponseWriter, r *http.Request, status int, user string) {
		w.Header().Set("X-Subject-Token", user)
		switch {
		case r.URL.Query().Has("nocatalog"):
			writeJSON(w, status, tokenBody(user, "", expires))
		case user == bigCatalogToken:
			writeJSON(w, status, big)
		default:
			writeJSON(w, status, tokenBody(user, small, expires))
		}
	}
	c.serve("/identity/v3", []byte(`{"version": {"id": "v3.14", "status": "stable"}}`), "")
	c.mux.HandleFunc("GET "+tokensPath, func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, http.StatusOK, r.Header.Get("X-Subject-Token"))
	})
	c.mux.HandleFunc("POST "+tokensPath, func(w http.ResponseWriter, r *http.Request) {
		if user := loginUser(r.Body); user != "" {
			answer(w, r, http.StatusCreated, user)
			return
		}
		writeJSON(w, http.StatusUnauthorized, []byte(`{"error": {"code": 401, "title": "Unauthorized"}}`))
	})
}

// loginUser is empty unless the login has a token or the right password.
func loginUser(body io.Reader) string {
	var login struct {
		Auth struct {
			Identity struct {
				Token    struct{ ID string }
				Password struct {
					User struct{ Name, Password string }
				}
			}
		}
	}
	if json.NewDecoder(body).Decode(&login) == nil && login.Auth.Identity.Password.User.Password == rightPassword {
		return login.Auth.Identity.Password.User.Name
	}
	return login.Auth.Identity.Token.ID
}

func writeCertificate(certFile, keyFile string) error {
	certificate, err := fakecloud.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0),
	}, nil)
	if err != nil {
		return err
	}
	key, err := fakecloud.KeyPEM(certificate)
	return errors.Join(err, os.WriteFile(certFile, fakecloud.CertificatePEM(certificate), 0o600), os.WriteFile(keyFile, key, 0o600))
}
