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

// leaveUnread has one user ask for a URL so many times at once, over HTTP/2, and read no answer.
func (s *stage) leaveUnread(t *testing.T, count int, url string) {
	const streamsPerConnection = 100
	mallory, users := rig.AddUser(s.cloud.Cloud, "mallory"), s.addCrowd()
	s.run(t, oneClient, func() {
		token := s.login(t, mallory).Expect(t, http.StatusCreated).Token()
		greedy := s.Clients(t)[1].Transport
		greedy.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 128 << 10} // which bounds the test's own memory
		ctx, hangUp := context.WithCancel(t.Context())
		var requests sync.WaitGroup
		defer requests.Wait()
		defer hangUp()
		var open, refused atomic.Int64
		for range count / streamsPerConnection {
			conn, err := greedy.NewClientConn(ctx, "https", s.Listen)
			harness.Check(t, err)
			defer conn.Close()
			for range streamsPerConnection {
				requests.Go(func() {
					response, err := conn.RoundTrip(rig.NewRequest(ctx, http.MethodGet, url, nil, "X-Auth-Token", token))
					if err == nil && response.StatusCode == http.StatusOK {
						open.Add(1)
					} else if strings.Contains(rig.Read(response, err).Body, "Too many downloads") {
						refused.Add(1)
					}
				})
			}
		}
		harness.Eventually(t, "answers to be refused", func() bool { return refused.Load() > 100 || t.Failed() })
		s.serveCrowd(t, users, url+"?short")
		t.Logf("%d answers are open", open.Load())

		hangUp()
		harness.Eventually(t, "the user to be served again", func() bool {
			return s.clients[1].Do(rig.NewRequest(t.Context(), http.MethodGet, url+"?short", nil, "X-Auth-Token", token)).Status == http.StatusOK
		})
	})
}
