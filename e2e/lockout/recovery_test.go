//go:build e2e

package lockout_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// These faults meet only the right password, which must get in afterwards.

func TestOneOfTwoBackendsAnswers502(t *testing.T) {
	var requests atomic.Int64
	var mended atomic.Bool
	s := startBehind(t, func(w http.ResponseWriter, r *http.Request, keystone http.Handler) {
		if requests.Add(1)%2 == 1 && !mended.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		keystone.ServeHTTP(w, r)
	})
	for range 2 * threshold {
		s.login(s.user.Password)
	}
	mended.Store(true)
	s.release().OK(t)
	s.expectAccepted(s.user.Password)
	s.expectFailures(0)
}

func TestFourCrashesInMidLogin(t *testing.T) {
	checked := make(chan struct{})
	s := startBehind(t, func(w http.ResponseWriter, r *http.Request, keystone http.Handler) {
		if r.UserAgent() != "doomed" || !hasPassword(r) {
			keystone.ServeHTTP(w, r)
			return
		}
		keystone.ServeHTTP(httptest.NewRecorder(), r)
		checked <- struct{}{}
		<-r.Context().Done()
	})
	for range 4 {
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			s.login(s.user.Password, "User-Agent", "doomed")
		}()
		select {
		case <-checked:
		case <-answered:
		}
		s.proxy.Kill()
		<-answered
		s.proxy.Start(t)
	}
	s.release().OK(t)
	s.expectAccepted(s.user.Password)
}

func TestADomainsHangingDirectoryStallsNoOther(t *testing.T) {
	var lost atomic.Bool
	hanging := make(chan struct{}, 1)
	s := startBehind(t, func(w http.ResponseWriter, r *http.Request, keystone http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case !bytes.Contains(body, []byte(`"Corp"`)):
			keystone.ServeHTTP(w, r)
		case !lost.Swap(true):
			w.WriteHeader(http.StatusGatewayTimeout)
		default:
			hanging <- struct{}{}
			<-r.Context().Done()
		}
	})
	inCorp := func(name string) string {
		return strings.Replace(harness.User{Name: name, Password: "right", Project: "demo"}.LoginBody(), `"Default"`, `"Corp"`, 1)
	}
	s.proxy.PostLogin(t, inCorp("lea")).Expect(t, http.StatusGatewayTimeout)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.proxy.PostLogin(t, inCorp("max"))
	}()
	<-hanging
	s.expectAccepted(s.user.Password)
	select {
	case <-ended:
		t.Error("the other domain's login was served only once the hanging one had ended")
	default:
	}
	s.proxy.Kill()
	<-ended
}

// lateWriter delays what it passes on, while late is set.
type lateWriter struct {
	io.Writer
	late *atomic.Bool
}

func (w lateWriter) Write(p []byte) (int, error) {
	if w.late.Load() {
		time.Sleep(1800 * time.Millisecond)
	}
	return w.Writer.Write(p)
}

func TestAStoreThatAnswersLate(t *testing.T) {
	store := valkeytest.Start(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var late atomic.Bool
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", store.Address)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(lateWriter{client, &late}, server)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()

	s := start(t, "--store=redis://"+listener.Addr().String())
	late.Store(true)
	for range threshold {
		s.login(s.user.Password)
	}
	late.Store(false)
	harness.Eventually(t, "the right password to get in", func() bool { return s.login(s.user.Password).Status == http.StatusCreated })
	s.expectFailures(0)
}
