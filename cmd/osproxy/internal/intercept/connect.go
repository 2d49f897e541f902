package intercept

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/transport"
)

func (s *Server) serveConnect(w http.ResponseWriter, r *http.Request) {
	if _, _, err := net.SplitHostPort(r.Host); err != nil {
		refuse(w, http.StatusBadRequest, "CONNECT needs a host and a port.")
		return
	}
	s.connects.Add(1)
	defer s.connects.Done()
	candidates := connectTargets(r.Host, transport.VariablesOf(r.UserAgent()))
	// Not the request's context, which a client ends by closing its half of the connection.
	to, intercepted, err := s.choose(s.running, candidates...)
	conn, buffered, hijackErr := http.NewResponseController(w).Hijack()
	if hijackErr != nil {
		return // the client has gone
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // from a client that did not await the answer
	client := &peekedConn{Conn: conn.(*headConn).TCPConn, early: slices.Clone(early)}

	var server *peekedConn
	if err == nil && !intercepted {
		server, err = s.dial(to)
	}
	answerConnect(client, to, err)
	if err != nil {
		_ = client.Close()
		return
	}
	s.serveConnected(client, server, to, candidates)
}

// serveConnected has no server for a target that is intercepted. The name in the client's
// ClientHello has the last word: a client may have looked the address up itself.
func (s *Server) serveConnected(client, server *peekedConn, to target, candidates []target) {
	defer context.AfterFunc(s.running, client.hurry)()
	intercepted := server == nil
	if intercepted || net.ParseIP(to.origin.Host) != nil {
		if named, isOther := to.named(serverName(client, server)); isOther {
			to, intercepted, _ = s.choose(s.running, named) // its address was not refused
			candidates = append(candidates, named)
		}
	}
	if intercepted {
		if server != nil {
			_ = server.Close()
		}
		s.intercept(client, to)
		return
	}
	if server == nil {
		var err error
		if server, err = s.dial(to); err != nil {
			_ = client.Close()
			return
		}
		candidates = []target{to}
	}
	s.tunnel(client, server, candidates)
}

func (s *Server) dial(to target) (*peekedConn, error) {
	conn, err := transport.Dial(to.dialContext(s.running), &to.url)
	if err != nil {
		return nil, err
	}
	return &peekedConn{Conn: conn}, nil
}

// answerConnect puts a failure's cause in the status line, which is all that clients show.
func answerConnect(client net.Conn, to target, failure error) {
	status, text := http.StatusOK, "OK"
	if failure != nil {
		status, text = http.StatusBadGateway, "osproxy: cannot reach "+to.url.Host+": "+failure.Error()
	}
	if refusal, ok := errors.AsType[*transport.ProxyRefusal](failure); ok {
		status = refusal.Status
	}
	// If the client has gone, the next read says so.
	_, _ = fmt.Fprintf(client, "HTTP/1.1 %d %s\r\n\r\n", status, strings.Join(strings.Fields(text), " "))
}
