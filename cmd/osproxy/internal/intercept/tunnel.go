package intercept

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"

	"github.com/osproxy/osproxy/internal/transport"
)

// warnOfEarlierTunnels is called whenever more origins have become a cloud's.
func (s *Server) warnOfEarlierTunnels() {
	for key := range s.tunnelled.Range {
		to := key.(origin)
		if s.clouds.listing(to) != nil {
			s.warn(to.String() + " belongs to a cloud, but the command connected to it before that was known: " +
				"those connections were neither guarded nor paced")
		}
	}
}

// TunnelledCatalogOrigins lists the origins of the clouds' catalogs whose traffic was passed on unread, and so not paced.
func (s *Server) TunnelledCatalogOrigins() (origins []string) {
	for key := range s.tunnelled.Range {
		if to := key.(origin); s.clouds.listing(to) != nil {
			origins = append(origins, to.String())
		}
	}
	slices.Sort(origins)
	return origins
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
	s.tunnelled.Store(to, true)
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
func (s *Server) newForwarder() http.Handler {
	return &httputil.ReverseProxy{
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
				s.tunnelled.Store(to, true)
			}
			return nil
		},
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(s.options.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			refuse(w, http.StatusBadGateway, r.URL.Host+" "+transport.Explain(err).Cause+".")
		},
	}
}
