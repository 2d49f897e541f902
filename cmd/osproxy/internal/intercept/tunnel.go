package intercept

import (
	"context"
	"net"
	"slices"
	"sync"
)

// tunnel copies bytes both ways until both sides have ended. It was made for one of the candidates.
func (s *Server) tunnel(client, server *peekedConn, candidates []target) {
	ctx, cancel := context.WithCancel(s.running)
	defer cancel()
	context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })

	open := &openTunnel{candidates, cancel}
	s.tunnels.Store(open, true)
	defer s.tunnels.Delete(open)
	s.notePassed(candidates...)
	s.closeIfKeystone(open) // it may have been found meanwhile

	var upload sync.WaitGroup
	upload.Go(func() { copyStream(server, client) })
	copyStream(client, server)
	upload.Wait()
}

// copyStream passes on how a stream ends, too. After a clean end the other direction stays
// open. After a failure, to is reset: a download that was cut must not look whole.
func copyStream(to, from *peekedConn) {
	if _, err := from.WriteTo(to.Conn); err == nil {
		_ = to.CloseWrite() // if it fails, so does the other direction
		return
	}
	if socket, ok := to.Conn.(*net.TCPConn); ok {
		_ = socket.SetLinger(0)
	}
	to.hurry()
}

type openTunnel struct {
	candidates []target
	close      context.CancelFunc
}

// closeTunnelsToKeystones makes their clients connect again, so that their next logins are guarded.
func (s *Server) closeTunnelsToKeystones() {
	for open := range s.tunnels.Range {
		s.closeIfKeystone(open.(*openTunnel))
	}
}

func (s *Server) closeIfKeystone(open *openTunnel) {
	if slices.ContainsFunc(open.candidates, func(to target) bool {
		return s.clouds.first(func(c *cloud) bool { return c.origin == to.origin }) != nil
	}) {
		open.close()
	}
}
