package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func (r *rig) stop() error { return r.Shutdown(context.Background()) }

func (r *rig) stopInBackground() <-chan error {
	stopped := make(chan error, 1)
	go func() { stopped <- r.stop() }()
	eventually(r.t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", r.listenAddr)
		return err != nil || conn.Close() != nil
	})
	return stopped
}

func TestAWaitingRequestOutlastsShutdown(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "limits: {rules: [{match: {service: network}, rate: 1/3s}]}")
	token, network := r.newUser("alice", "network")
	r.expect(r.get(network+"/v2.0/networks", token), http.StatusOK)
	waiting := make(chan answer, 1)
	go func() { waiting <- r.get(network+"/v2.0/networks", token) }()
	eventually(t, "a waiting request", func() bool { return r.hasMetric("osproxy_requests_held 1") })

	stopped := r.stopInBackground()
	r.expect(r.get(r.AdminURL()+"/readyz", ""), http.StatusServiceUnavailable)
	r.expect(r.get(r.AdminURL()+"/healthz", ""), http.StatusOK)
	r.expect(<-waiting, http.StatusOK)
	check(t, <-stopped)
	r.expect(r.get(r.AdminURL()+"/healthz", ""), 0)
}

func TestAnIdleConnectionGetsOneMoreAnswer(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "")
	r.newUser("alice", "network")
	stopped := r.stopInBackground()
	r.expect(r.login("alice", "right"), http.StatusCreated)
	r.expect(r.login("alice", "right"), 0)
	check(t, <-stopped)
}

func TestBusyClientsLoseNoPostWhenAReplicaStops(t *testing.T) {
	t.Parallel()
	for name, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			cloud := startCloud(t)
			cloud.Mount("echo", "/echo", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
			leaving, staying := start(t, cloud, "limits: {rate: off}"), start(t, cloud, "limits: {rate: off}")
			token, echo := leaving.newUser("alice", "echo")
			leaving.client.CloseIdleConnections()

			var backend atomic.Pointer[rig]
			backend.Store(leaving)
			client := &http.Client{Transport: &http.Transport{
				TLSClientConfig: trusting(t, leaving.CAFile(), staying.CAFile()), ForceAttemptHTTP2: http2, MaxIdleConnsPerHost: 16,
				DialContext: func(context.Context, string, string) (net.Conn, error) {
					return net.Dial("tcp", backend.Load().listenAddr)
				},
			}}
			defer client.CloseIdleConnections()
			sent, stop := flood(t, func() answer { return send(client, http.MethodPost, echo, token, "{}") })
			defer stop()

			awaitMore(t, sent, 50)
			backend.Store(staying)
			awaitMore(t, sent, 10)
			check(t, leaving.stop())
			awaitMore(t, sent, 50)
			if !staying.hasMetric(`osproxy_requests_total{code="200",method="POST",service="echo"}`) {
				t.Error("no request moved to the other replica")
			}
		})
	}
}

func TestShutdownCutsOffWhatOutlastsIt(t *testing.T) {
	t.Parallel()
	cloud, arrived := startCloud(t), make(chan struct{})
	cloud.Mount("stuck", "/stuck", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	}))
	r := start(t, cloud, "")
	token, stuck := r.newUser("alice", "stuck")
	cut := make(chan answer, 1)
	go func() { cut <- send(r.client, http.MethodDelete, stuck, token, "") }()
	<-arrived

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := r.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	r.expect(<-cut, 0)
}

func TestTheGraceEndsWithTheLastConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c connections
		expect := func(want time.Duration) {
			t.Helper()
			began := time.Now()
			c.awaitNone(t.Context(), keepAliveGrace)
			if got := time.Since(began).Truncate(10 * time.Millisecond); got != want {
				t.Errorf("waited %s, want %s", got, want)
			}
		}
		expect(0)
		conn := new(watchedConn)
		c.track(conn, http.StateNew)
		c.track(conn, http.StateIdle)
		expect(keepAliveGrace)
		time.AfterFunc(time.Second, func() { c.track(conn, http.StateClosed) })
		expect(time.Second)
	})
}
