package intercept

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"

	"github.com/osproxy/osproxy/internal/core/transport"
)

// tunnels remembers the origins whose traffic was passed on unread.
type tunnels struct {
	mu      sync.Mutex
	origins map[origin]bool
}

func (t *tunnels) note(to origin) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.origins == nil {
		t.origins = map[origin]bool{}
	}
	t.origins[to] = true
}

func (t *tunnels) list() []origin {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.origins))
}

// warnOfEarlierTunnels is called whenever more origins have become a cloud's.
func (s *Server) warnOfEarlierTunnels() {
	for _, to := range s.tunnels.list() {
		if s.clouds.listing(to) != nil {
			s.warn(to.String() + " belongs to a cloud, but the command connected to it before that was known: " +
				"those connections were neither guarded nor paced")
		}
	}
}

// tunnel copies bytes both ways until both sides have ended.
func (s *Server) tunnel(client net.Conn, early []byte, to origin) {
	defer client.Close()
	target, err := transport.Dial(s.running, to.url())
	if err != nil {
		_ = answerConnect(client, http.StatusBadGateway, "osproxy: cannot reach "+to.authority+": "+err.Error())
		return
	}
	defer target.Close()
	defer context.AfterFunc(s.running, func() { _, _ = client.Close(), target.Close() })()
	s.tunnels.note(to)
	if answerConnect(client, http.StatusOK, "OK") != nil {
		return
	}
	if _, err := target.Write(early); err != nil {
		return
	}
	var upload sync.WaitGroup
	upload.Go(func() { copyStream(target, client) })
	copyStream(client, target)
	upload.Wait()
}

// copyStream passes the end of a stream on too, and leaves the other direction
// open. Between two TCP sockets on Linux the bytes stay in the kernel.
func copyStream(to, from net.Conn) {
	_, err := io.Copy(to, from)
	half, canHalfClose := to.(interface{ CloseWrite() error })
	if err != nil || !canHalfClose || half.CloseWrite() != nil {
		_ = to.Close()
	}
}

// newForwarder passes on plain HTTP for other origins than a cloud's, and adds nothing to it.
func newForwarder(passed *tunnels, log *slog.Logger) http.Handler {
	forwarder := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// ReverseProxy has removed these, as it must for strangers.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.In.Header[name]; ok {
					r.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			if to, valid := parseOrigin(answer.Request.URL.Scheme, answer.Request.URL.Host); valid {
				passed.note(to)
			}
			return nil
		},
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			refuse(w, http.StatusBadGateway, r.URL.Host+" "+transport.Explain(err).Cause+".")
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil // or net/http would guess one
		forwarder.ServeHTTP(w, r)
	})
}
