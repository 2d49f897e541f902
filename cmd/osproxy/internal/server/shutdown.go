package server

import (
	"context"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/pki"
)

// keepAliveGrace is how long idle connections outlive the listener. Closing one
// just as a POST arrives loses that request, and no client may repeat it. In
// this time a busy client uses each of its connections once more and is told to
// close it, which leaves only those that are unlikely to be used.
const keepAliveGrace = 2 * time.Second

func (s *Server) serveClient(w http.ResponseWriter, r *http.Request) {
	if s.draining.Load() {
		w.Header().Set("Connection", "close") // On HTTP/2, net/http sends GOAWAY instead.
	}
	if r.URL.Path == pki.CAPath {
		s.serveCA(w, r)
		return
	}
	s.proxy.ServeHTTP(w, r)
}

// Shutdown lets requests finish, waiting ones included. If ctx ends first, it cuts
// them off and returns ctx's error. Only the first call does anything.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.stopOnce.Do(func() { err = s.shutdown(ctx) })
	return err
}

func (s *Server) shutdown(ctx context.Context) error {
	s.draining.Store(true)
	if s.admin != nil {
		defer s.admin.server.Close()
	}
	_ = s.listener.Close()
	s.connections.awaitNone(ctx, keepAliveGrace)

	// Its only other error is that the listener is closed already.
	if err := s.clients.Shutdown(ctx); err != nil && ctx.Err() != nil {
		_ = s.clients.Close()
	}
	// A login that is still unanswered is on record as spent, so leaving it is safe.
	released := make(chan error, 1)
	go func() { released <- s.release() }()
	select {
	case err := <-released:
		if err != nil {
			return err
		}
	case <-ctx.Done():
	}
	return ctx.Err()
}
