package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func answerWith(body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

// scriptedServer calls answer for each request's head, and hangs up when that returns false.
func scriptedServer(t *testing.T, answer func(conn net.Conn, req *http.Request) (stayOpen bool)) (url string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for in := bufio.NewReader(conn); ; {
					if req, err := http.ReadRequest(in); err != nil || !answer(conn, req) {
						return
					}
				}
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

// send returns the answer's status and body. header is names and values in turn.
func send(t *testing.T, transport *Transport, method, target string, body io.Reader, header ...string) (string, error) {
	req, err := http.NewRequestWithContext(t.Context(), method, target, body)
	if err != nil {
		return "", err
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, text), err
}

func streamed(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }

func TestASurplusAnswerReachesNobody(t *testing.T) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard) // as in main
	cloud := scriptedServer(t, func(conn net.Conn, req *http.Request) bool {
		answer := answerWith(req.URL.Path)
		if req.Method == http.MethodDelete {
			answer = answerWith("") + answerWith("surplus")
		}
		_, err := io.WriteString(conn, answer)
		return err == nil
	})
	transport := newTransport(t, &tls.Config{})
	var users sync.WaitGroup
	var served atomic.Int32
	for user := range 8 {
		users.Go(func() {
			for i := range 100 {
				if got, err := send(t, transport, http.MethodDelete, cloud, nil); err == nil && got != "200 " {
					t.Errorf("a delete got %q", got)
				}
				path := fmt.Sprintf("/%d/%d", user, i)
				if got, err := send(t, transport, http.MethodGet, cloud+path, nil); err == nil {
					if served.Add(1); got != "200 "+path {
						t.Errorf("%s got %q", path, got)
					}
				}
			}
		})
	}
	if users.Wait(); served.Load() < 400 {
		t.Errorf("only %d of 800 reads were answered", served.Load())
	}
}

func TestASurplusAnswerEndsAnIdleConnection(t *testing.T) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	synctest.Test(t, func(t *testing.T) {
		transport, _ := overPipes(t, 0, func(conn net.Conn, req *http.Request) {
			_, _ = io.WriteString(conn, answerWith(req.URL.Path))
			time.Sleep(time.Millisecond)
			_, _ = io.WriteString(conn, answerWith("surplus"))
		})
		for i, method := range []string{"GET", "GET", "POST", "GET"} {
			path := fmt.Sprint("/", i)
			if got, err := send(t, transport, method, "http://cloud.test"+path, nil); got != "200 "+path {
				t.Errorf("%s %s got %q (%v)", method, path, got, err)
			}
			time.Sleep(2 * time.Millisecond)
		}
	})
}

func TestWhatIsSentAgainWhenAKeptConnectionBreaks(t *testing.T) {
	bodies := map[string]func() io.Reader{
		"no body":         func() io.Reader { return nil },
		"a kept body":     func() io.Reader { return strings.NewReader("password") },
		"a streamed body": func() io.Reader { return streamed("password") },
	}
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE", "COPY", "GET"} {
		for kind, body := range bodies {
			for _, key := range []string{"Other", "Idempotency-Key", "X-Idempotency-Key"} {
				var arrived atomic.Int32
				cloud := scriptedServer(t, func(conn net.Conn, req *http.Request) bool {
					if _, _ = io.Copy(io.Discard, req.Body); req.URL.Path == "/lost" {
						arrived.Add(1)
						return false
					}
					_, err := io.WriteString(conn, answerWith("ok"))
					return err == nil
				})
				transport := newTransport(t, &tls.Config{})
				openConnections(t, transport, cloud, 4)
				want := int32(1)
				if method == "GET" && kind == "no body" {
					want = 2
				}
				_, err := send(t, transport, method, cloud+"/lost", body(), key, "1")
				if err == nil || errors.Is(err, ErrUnsent) || arrived.Load() != want {
					t.Errorf("%s with %s and %s arrived %d times, and gave %v", method, kind, key, arrived.Load(), err)
				}
			}
		}
	}
}

// openConnections leaves so many idle.
func openConnections(t *testing.T, transport *Transport, target string, count int) {
	t.Helper()
	for range count {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		resp, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		defer func() { _, _ = io.Copy(io.Discard, resp.Body) }()
	}
}

// overPipes returns a Transport on a fake clock's connections, and the count of those.
func overPipes(t *testing.T, idleTimeout time.Duration, serve func(net.Conn, *http.Request)) (*Transport, *atomic.Int32) {
	transport, dialled := New(Options{IdleTimeout: idleTimeout, Direct: true}), new(atomic.Int32)
	t.Cleanup(transport.Close)
	transport.pool.DialContext = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		dialled.Add(1)
		go func() {
			in := bufio.NewReader(far)
			for req, err := http.ReadRequest(in); err == nil; req, err = http.ReadRequest(in) {
				serve(far, req)
			}
		}()
		return transport.newSocket(near, transport.epoch.Load()), nil
	}
	return transport, dialled
}

func echo(conn net.Conn, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	_, _ = io.WriteString(conn, answerWith("got "+string(body)))
}

func TestAWriteTakesNoConnectionThatMayBeAboutToClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, dialled := overPipes(t, 0, echo)
		for i, step := range []struct {
			pause  time.Duration
			method string
			body   io.Reader
			want   string
			dials  int32
		}{
			{0, "GET", nil, "", 1},
			{time.Second / 2, "POST", strings.NewReader("a"), "a", 1},
			{30 * time.Second, "GET", nil, "", 1},
			{1900 * time.Millisecond, "POST", strings.NewReader("b"), "b", 2},
			{1900 * time.Millisecond, "PUT", streamed("c"), "c", 3},
			{1900 * time.Millisecond, "DELETE", nil, "", 4},
		} {
			time.Sleep(step.pause)
			got, err := send(t, transport, step.method, "http://cloud.test", step.body)
			if got != "200 got "+step.want || dialled.Load() != step.dials {
				t.Errorf("step %d got %q (%v), after %d connections", i, got, err, dialled.Load())
			}
		}
	})
}

func TestCloseAlsoRetiresABusyConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, dialled := overPipes(t, 0, func(conn net.Conn, req *http.Request) {
			if req.URL.Path == "/slow" {
				time.Sleep(time.Second)
			}
			echo(conn, req)
		})
		var slow sync.WaitGroup
		slow.Go(func() { get(t, transport, "http://cloud.test/slow") })
		synctest.Wait()
		transport.Close()
		get(t, transport, "http://other.test") // after which http.Transport keeps connections again
		slow.Wait()
		if get(t, transport, "http://cloud.test"); dialled.Load() != 3 {
			t.Errorf("%d connections were made", dialled.Load())
		}
	})
}

func TestAStallEndsAndIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, dialled := overPipes(t, time.Minute, func(conn net.Conn, req *http.Request) {
			switch answer := answerWith("abcd"); req.URL.Path {
			case "/slow":
				for _, c := range []byte(answer) {
					time.Sleep(50 * time.Second)
					_, _ = conn.Write([]byte{c})
				}
			case "/half":
				_, _ = io.WriteString(conn, answer[:len(answer)-1])
			}
		})
		for i, path := range []string{"/silent", "/half"} {
			if got := get(t, transport, "http://cloud.test/slow"); got != "200 abcd" {
				t.Errorf("a slow answer came as %q", got)
			}
			began := time.Now()
			_, err := send(t, transport, "GET", "http://cloud.test"+path, nil)
			if took := time.Since(began); !Explain(err).Timeout || took < time.Minute || took > 65*time.Second || int(dialled.Load()) != i+1 {
				t.Errorf("%s gave %v after %v and %d connections", path, err, took, dialled.Load())
			}
		}
	})
}

func TestAnAnswerThatCutsAnUploadShortArrives(t *testing.T) {
	cloud := scriptedServer(t, func(conn net.Conn, _ *http.Request) bool {
		_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 5\r\n\r\nquota")
		return false
	})
	transport, image := newTransport(t, &tls.Config{}), strings.Repeat("a", 16<<20)
	for range 10 {
		if got, err := send(t, transport, "PUT", cloud, streamed(image)); got != "413 quota" || err != nil {
			t.Fatalf("got %q (%v)", got, err)
		}
	}
}

func TestARefusedUploadIsNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, _ := overPipes(t, 0, func(conn net.Conn, _ *http.Request) {
			_, _ = io.WriteString(conn, "HTTP/1.1 401 No\r\nContent-Length: 2\r\n\r\nno") // and stays open
		})
		image := strings.NewReader("image")
		got, err := send(t, transport, "PUT", "http://cloud.test", io.MultiReader(image), "Expect", "100-continue")
		if time.Sleep(time.Minute); got != "401 no" || err != nil || image.Len() == 0 {
			t.Errorf("got %q (%v), with %d bytes unread", got, err, image.Len())
		}
	})
}

func TestARefusedClientCertificateMeansUnsent(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		cloud := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") }))
		cloud.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: version}
		cloud.Config.ErrorLog = log.New(io.Discard, "", 0)
		cloud.StartTLS()
		defer cloud.Close()
		transport := newTransport(t, cloud.Client().Transport.(*http.Transport).TLSClientConfig)
		for range 10 {
			_, err := send(t, transport, "POST", cloud.URL, strings.NewReader(strings.Repeat("a", 60<<10)))
			if !errors.Is(err, ErrUnsent) {
				t.Fatalf("%s gave %v", tls.VersionName(version), err)
			}
		}
	}
}
