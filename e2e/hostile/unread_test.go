//go:build e2e

package hostile_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// addCrowd makes the users who share the abuser's address.
func (s *stage) addCrowd() []harness.User {
	users := make([]harness.User, 200)
	for i := range users {
		users[i] = rig.AddUser(s.cloud.Cloud, fmt.Sprint("neighbour-", i))
	}
	return users
}

// serveCrowd has each user log in and read a URL, on a new connection.
func (s *stage) serveCrowd(t *testing.T, users []harness.User, url string) {
	t.Helper()
	crowd(t, len(users), 16, func(i int) error {
		own := rig.Client{Transport: s.clients[i%2].Transport.Clone()}
		defer own.Transport.CloseIdleConnections()
		login := own.Do(s.LoginRequest(t.Context(), users[i]))
		got := own.Do(rig.NewRequest(t.Context(), http.MethodGet, url, nil, "X-Auth-Token", login.Token()))
		if login.Status != http.StatusCreated || got.Status != http.StatusOK {
			return fmt.Errorf("a neighbour got %d %.200s and %d %.200s", login.Status, login.Body, got.Status, got.Body)
		}
		return nil
	})
}

// endlessUnlessAsked ends a body at 100 KB if the request has a query.
func endlessUnlessAsked(r *http.Request, body io.Reader) io.Reader {
	if r.URL.RawQuery != "" {
		return io.LimitReader(body, 100_000)
	}
	return body
}

func TestFiveThousandUnreadDownloads(t *testing.T) {
	s := newStage(t)
	images := s.mount(t, "image", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, endlessUnlessAsked(r, rig.Endless("image")))
	})
	s.leaveUnread(t, 5000, images+"/images/1/file")
}

func TestAThousandUnreadLists(t *testing.T) {
	s := newStage(t)
	nova := s.mount(t, "compute", answering("", func(r *http.Request) io.Reader {
		server := `{"links":[{"rel":"self","href":"https://` + r.Host + `/v1/servers/1"}]},`
		return endlessUnlessAsked(r, io.MultiReader(strings.NewReader(`{"servers":[`), rig.Endless(server)))
	}))
	s.leaveUnread(t, 1000, nova+"/servers")
}

// leaveUnread has one user ask for a URL so many times at once, and read no answer.
func (s *stage) leaveUnread(t *testing.T, count int, url string) {
	mallory, users := rig.AddUser(s.cloud.Cloud, "mallory"), s.addCrowd()
	s.run(t, oneClient, func() {
		token := s.login(t, mallory).Expect(t, http.StatusCreated).Token()
		var refused atomic.Int64
		hangUp := s.askAtOnce(t, count, 128<<10, url, token, func(response *http.Response, err error) {
			if err == nil && response.StatusCode != http.StatusOK && strings.Contains(rig.Read(response, nil).Body, "Too many downloads") {
				refused.Add(1)
			}
		})
		defer hangUp()
		harness.Eventually(t, "answers to be refused", func() bool { return refused.Load() > 100 || t.Failed() })
		s.serveCrowd(t, users, url+"?short")
		hangUp()
		s.awaitServed(t, url+"?short", token)
	})
}

// An HTTP/2 client that grants no room takes not even the body of a refusal.
func TestUnreadRefusals(t *testing.T) {
	const count = 10_000
	s := newStage(t)
	images := s.mount(t, "image", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, endlessUnlessAsked(r, rig.Endless("image")))
	})
	mallory := rig.AddUser(s.cloud.Cloud, "mallory")
	s.run(t, oneClient, func() {
		token := s.login(t, mallory).Expect(t, http.StatusCreated).Token()
		var answered atomic.Int64
		hangUp := s.askAtOnce(t, count, 1, images+"/images/1/file", token, func(*http.Response, error) { answered.Add(1) })
		defer hangUp()
		harness.Eventually(t, "all but those that wait to be answered", func() bool { return answered.Load() > count-1024 || t.Failed() })
		s.awaitBystander(t)
		hangUp()
		s.awaitServed(t, images+"/images/1/file?short", token)
	})
}

// askAtOnce sends so many requests over HTTP/2, and lets window bytes of each answer come unread.
func (s *stage) askAtOnce(t *testing.T, count, window int, url, token string, answered func(*http.Response, error)) (hangUp func()) {
	const streamsPerConnection = 100
	greedy := s.Clients(t)[1].Transport
	greedy.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: window}
	ctx, cancel := context.WithCancel(t.Context())
	var requests sync.WaitGroup
	for range count / streamsPerConnection {
		conn, err := greedy.NewClientConn(ctx, "https", s.Listen)
		if err != nil {
			t.Error(err)
			break
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		for range streamsPerConnection {
			requests.Go(func() { answered(conn.RoundTrip(rig.NewRequest(ctx, http.MethodGet, url, nil, "X-Auth-Token", token))) })
		}
	}
	return func() {
		cancel()
		requests.Wait()
	}
}

func (s *stage) awaitServed(t *testing.T, url, token string) {
	t.Helper()
	harness.Eventually(t, "the user to be served again", func() bool {
		return t.Failed() || s.clients[1].Do(rig.NewRequest(t.Context(), http.MethodGet, url, nil, "X-Auth-Token", token)).Status == http.StatusOK
	})
}
