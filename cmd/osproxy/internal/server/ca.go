package server

import (
	"net/http"

	"github.com/osproxy/osproxy/internal/apierror"
)

// serveCA answers pki.CAPath. Clients cannot verify the proxy yet, so they check the answer by its fingerprint.
func (s *Server) serveCA(w http.ResponseWriter, r *http.Request) {
	ca := s.certs.CA()
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		apierror.New(http.StatusMethodNotAllowed, "", "the CA can only be read: use GET").Write(w, apierror.Audience{})
	case len(ca) == 0:
		apierror.New(http.StatusNotFound, "", "this proxy has no CA of its own: trust the issuer of its certificate").Write(w, apierror.Audience{})
	default:
		w.Header().Set("Content-Type", "application/x-pem-file")
		w.Write(ca)
	}
}
