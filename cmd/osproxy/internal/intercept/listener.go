package intercept

import (
	"bufio"
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/textproto"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/transport"
)

// newProxyServer serves what a client sends to its HTTPS_PROXY or HTTP_PROXY.
func (s *Server) newProxyServer() *http.Server {
	httpServer := server.NewHTTPServer(http.HandlerFunc(s.serveProxyRequest), s.options.Log)
	httpServer.SetKeepAlivesEnabled(false) // a headConn knows its first request alone
	httpServer.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, headKey{}, conn)
	}
	return httpServer
}

func (s *Server) serveProxyRequest(w http.ResponseWriter, r *http.Request) {
	switch {
	case !s.hasPassword(r):
		w.Header().Set("Proxy-Authenticate", `Basic realm="osproxy"`)
		refuse(w, http.StatusProxyAuthRequired, "this proxy serves one command, which has the password in HTTPS_PROXY.")
	case r.Method == http.MethodConnect:
		s.serveConnect(w, r)
	case r.URL.IsAbs():
		s.servePlainHTTP(w, r)
	default:
		s.serveInnerRun(w, r)
	}
}

func (s *Server) hasPassword(r *http.Request) bool {
	asBasic := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	_, password, _ := asBasic.BasicAuth()
	return subtle.ConstantTimeCompare([]byte(password), []byte(s.password)) == 1
}

func (s *Server) servePlainHTTP(w http.ResponseWriter, r *http.Request) {
	to, intercepted, err := s.choose(r.Context(), newTarget(r.URL.Scheme, r.URL.Host, transport.VariablesOf(r.UserAgent())))
	if refusal, refused := errors.AsType[*transport.ProxyRefusal](err); refused {
		refuse(w, refusal.Status, refusal.Error()+".")
		return
	}
	r = r.WithContext(to.dialContext(r.Context()))
	if host := r.Context().Value(headKey{}).(*headConn).host(); host != "" {
		r.Host = host
	}
	if intercepted {
		s.serveCloud(w, r, to)
	} else {
		s.forward(w, r, to)
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	apierror.New(status, "", "%s", message).Write(w, apierror.Audience{})
}

type headKey struct{}

// headConn keeps the head of its request, for the Host header: net/http drops that if the request has a whole URL.
type headConn struct {
	*net.TCPConn
	head  []byte // bounded by the server's MaxHeaderBytes
	whole bool
}

func (c *headConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if !c.whole {
		c.head = append(c.head, p[:n]...)
		c.whole = bytes.Contains(c.head, []byte("\n\r\n")) || bytes.Contains(c.head, []byte("\n\n"))
	}
	return n, err
}

func (c *headConn) host() string {
	_, fields, _ := bytes.Cut(c.head, []byte("\n"))
	header, _ := textproto.NewReader(bufio.NewReader(bytes.NewReader(fields))).ReadMIMEHeader() // net/http has checked it
	return header.Get("Host")
}

type headListener struct{ net.Listener }

func (l headListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &headConn{TCPConn: conn.(*net.TCPConn)}, nil
}
