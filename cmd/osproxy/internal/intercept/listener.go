package intercept

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/osproxy/osproxy/internal/apierror"
)

// serveProxyRequest takes what a client sends to its HTTPS_PROXY or HTTP_PROXY.
func (s *Server) serveProxyRequest(w http.ResponseWriter, r *http.Request) {
	switch {
	case !s.hasPassword(r):
		w.Header().Set("Proxy-Authenticate", `Basic realm="osproxy"`)
		refuse(w, http.StatusProxyAuthRequired, "this proxy serves one command, which has the password in HTTPS_PROXY.")
	case r.Method == http.MethodConnect:
		s.serveConnect(w, r)
	case !r.URL.IsAbs():
		s.serveInnerRun(w, r)
	default:
		to, valid := parseOrigin(r.URL.Scheme, r.URL.Host)
		if valid && s.intercepts(r.Context(), to) {
			s.serveCloud(w, r, to)
			return
		}
		w.Header()["Content-Type"] = nil // or net/http would guess one
		s.forwarder.ServeHTTP(w, r)
	}
}

func (s *Server) hasPassword(r *http.Request) bool {
	asBasic := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	_, password, _ := asBasic.BasicAuth()
	return subtle.ConstantTimeCompare([]byte(password), []byte(s.password)) == 1
}

func (s *Server) serveConnect(w http.ResponseWriter, r *http.Request) {
	if _, _, err := net.SplitHostPort(r.Host); err != nil {
		refuse(w, http.StatusBadRequest, "CONNECT needs a host and a port.")
		return
	}
	to, intercepted := s.connectTarget(r)
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // the client has gone
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // from a client that did not await the answer
	if intercepted {
		s.intercept(conn, early, to)
		return
	}
	s.tunnel(conn, early, to)
}

// connectTarget also finds a cloud on plain HTTP, as some clients tunnel that too.
func (s *Server) connectTarget(r *http.Request) (to origin, intercepted bool) {
	plain, valid := parseOrigin("http", r.Host)
	if !valid {
		return origin{"https", r.Host}, false // the dialler may still know it
	}
	secure, _ := parseOrigin("https", r.Host)
	if s.clouds.listing(plain) != nil && s.clouds.listing(secure) == nil {
		return plain, true
	}
	return secure, s.intercepts(r.Context(), secure)
}

// answerConnect puts a failure's cause in the status line, which is all that clients show.
func answerConnect(conn net.Conn, status int, text string) error {
	_, err := fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\n\r\n", status, strings.Join(strings.Fields(text), " "))
	return err
}

func refuse(w http.ResponseWriter, status int, message string) {
	apierror.New(status, "", "%s", message).Write(w, apierror.Audience{})
}
