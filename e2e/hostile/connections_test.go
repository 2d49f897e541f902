//go:build e2e

package hostile_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
	"github.com/osproxy/osproxy/internal/pki"
)

// dial connects to the proxy, and shakes hands unless config is nil.
func (s *stage) dial(t *testing.T, config *tls.Config) (net.Conn, error) {
	conn, err := net.Dial("tcp", s.Listen)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(rig.HangTimeout)); err != nil || config == nil {
		return conn, err
	}
	secured := tls.Client(conn, config)
	return secured, secured.Handshake()
}

// awaitHangUp reads until the proxy closes the connection, by whatever means.
func awaitHangUp(conn net.Conn) error {
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the proxy has kept the connection")
	}
	return nil
}

func TestClientsThatStallBeforeARequestAreLetGo(t *testing.T) {
	s := newStage(t)
	s.run(t, 96, func() {
		const request = "GET /v3 HTTP/1.1\r\nHost: proxy\r\n"
		one, two := s.TLS(t, "http/1.1"), s.TLS(t, "h2")
		stalls := []struct {
			where   string
			tls     *tls.Config
			sends   string
			trickle bool
		}{
			{"before the handshake", nil, "", false},
			{"in the handshake", nil, "\x16\x03\x01\x3f\xff\x01", false},
			{"in the handshake, a byte at a time", nil, "\x16\x03\x01\x3f\xff\x01", true},
			{"after the handshake", one, "", false},
			{"in the headers", one, request + "X-Pad: " + strings.Repeat("a", 60<<10), false},
			{"in the headers, a byte at a time", one, request + "X-Pad: ", true},
			{"in the headers of a second request", one, request + "\r\n" + request, false},
			{"before HTTP/2's preface", two, "", false},
			{"before HTTP/2's settings", two, http2.ClientPreface, false},
		}
		conns := make([]net.Conn, 50*len(stalls))
		crowd(t, len(conns), 8, func(i int) (err error) {
			stall := stalls[i%len(stalls)]
			if conns[i], err = s.dial(t, stall.tls); err == nil {
				_, err = io.WriteString(conns[i], stall.sends)
			}
			if err == nil && stall.trickle {
				go trickle(conns[i])
			}
			return err
		})
		s.awaitBystander(t)
		for i, conn := range conns {
			if err := awaitHangUp(conn); err != nil {
				t.Fatalf("a client stalled %s: %v", stalls[i%len(stalls)].where, err)
			}
		}
	})
}

// Such a client has no request yet, so to net/http its connection is an idle one.
func TestClientsThatStallInHTTP2HeadersCostLittle(t *testing.T) {
	s := newStage(t)
	s.run(t, 96, func() {
		config, block := s.TLS(t, "h2"), headerBlock("/v3", 1, strings.Repeat("a", 60<<10))
		crowd(t, 200, 8, func(int) error {
			conn, err := s.dial(t, config)
			if err == nil {
				sendHeaderBlock(conn, block[:len(block)-1], false)
			}
			return err
		})
		s.awaitBystander(t)
	})
}

func trickle(conn net.Conn) {
	for err := error(nil); err == nil; time.Sleep(time.Second) {
		_, err = io.WriteString(conn, "a")
	}
}

func TestNineThousandIdleConnections(t *testing.T) {
	const count, kept = 9000, 1000
	s := newStage(t)
	users := s.addCrowd()
	s.run(t, oneClient, func() {
		for _, client := range s.clients {
			client.Transport.TLSClientConfig.CurvePreferences = []tls.CurveID{tls.X25519} // the cheapest
			client.Transport.DialContext = dialWithoutTimeWait
		}
		conns := make([]*http.ClientConn, count)
		closeAll := func() {
			for _, conn := range conns {
				if conn != nil {
					_ = conn.Close()
				}
			}
		}
		defer closeAll()
		use := func(i int) error { // with no token, and no limit to wait for
			got := rig.Read(conns[i].RoundTrip(rig.NewRequest(t.Context(), http.MethodGet, "https://"+s.Listen+pki.CAPath, nil)))
			if got.Status != http.StatusOK {
				return fmt.Errorf("got %d %s", got.Status, got.Body)
			}
			return nil
		}
		crowd(t, count, 16, func(i int) (err error) {
			if conns[i], err = s.clients[i%2].Transport.NewClientConn(t.Context(), "https", s.Listen); err != nil {
				return err
			}
			return use(i)
		})
		s.awaitBystander(t)
		s.serveCrowd(t, users, s.URL(s.cloud.URL())+"/network/v2.0/networks")
		crowd(t, kept, 4, func(i int) error { return use(count - kept + i) })
		closeAll()
		harness.Eventually(t, "the proxy to let go of them", func() bool {
			// What is left is the connections to the cloud, with two goroutines each.
			return s.Metric(t, "process_open_fds") < 64 && s.Metric(t, "go_goroutines") < 128
		})
	})
}

// dialWithoutTimeWait leaves the machine's ports free for other tests.
func dialWithoutTimeWait(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return conn, conn.(*net.TCPConn).SetLinger(0)
}

func TestExecBoundsIdleConnectionsThatLackItsPassword(t *testing.T) {
	t.Parallel()
	run := harness.Start(t, harness.BareEnv(t), harness.Binary(t), "exec", "--state-dir", t.TempDir(), "--", "sh", "-c", `echo "$HTTPS_PROXY"; exec sleep 600`)
	harness.Eventually(t, "the command to start", func() bool { return strings.HasSuffix(run.Stdout(t), "\n") })
	listener, err := url.Parse(strings.TrimSpace(run.Stdout(t)))
	harness.Check(t, err)
	conns := make([]net.Conn, 3000)
	for i := range conns {
		conns[i], err = dialWithoutTimeWait(t.Context(), "tcp", listener.Host)
		harness.Check(t, err)
		defer conns[i].Close()
		harness.Check(t, conns[i].SetDeadline(time.Now().Add(rig.HangTimeout)))
		_, err = io.WriteString(conns[i], "GET / HTTP/1.1\r\nHost: proxy\r\n\r\n")
		harness.Check(t, err)
		rig.Read(http.ReadResponse(bufio.NewReader(conns[i]), nil)).Expect(t, http.StatusProxyAuthRequired)
	}
	for _, conn := range conns[:len(conns)/2] {
		harness.Check(t, awaitHangUp(conn))
	}
}
