//go:build e2e && soak

package soak_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// A job is one client, which pauses between its turns. That bounds the load.
type job struct {
	every time.Duration
	do    func(rig.Client)
}

func (s *soak) jobs() []job {
	users, tokens := s.cloud.users, map[string]*session{}
	for _, name := range []string{"alice", "bob", "greedy", "throttled", "planner"} {
		tokens[name] = &session{user: users[name]}
		if s.renew(s.clients[0], tokens[name]); s.t.Failed() {
			s.t.FailNow()
		}
	}
	var jobs []job
	for _, name := range []string{"alice", "bob"} {
		who := tokens[name]
		jobs = append(jobs, slices.Repeat([]job{
			{100 * time.Millisecond, func(c rig.Client) { s.judge(c, s.list(who, false)) }},
			{300 * time.Millisecond, func(c rig.Client) { s.judge(c, s.list(who, true)) }},
			{200 * time.Millisecond, func(c rig.Client) { s.create(c, who, "create", "") }},
			{time.Second, func(c rig.Client) { s.renew(c, who) }},
		}, 2)...)
		jobs = append(jobs,
			job{300 * time.Millisecond, func(c rig.Client) { s.judge(c, s.upload(who)) }},
			job{300 * time.Millisecond, func(c rig.Client) { s.judge(c, s.download(who)) }},
			job{500 * time.Millisecond, func(c rig.Client) { s.judge(c, s.staleLogin(who.user.WithPassword("planted-stale"))) }},
			job{300 * time.Millisecond, func(c rig.Client) { s.abandon(c, who, tokens["greedy"]) }},
		)
	}
	return append(jobs,
		job{500 * time.Millisecond, func(c rig.Client) { s.judge(c, s.staleLogin(users["forgotten"].WithPassword("planted-old"))) }},
		job{10 * time.Second, s.rotation(users["rotating"])},
		job{5 * time.Second, func(c rig.Client) { s.burst(c, tokens["greedy"]) }},
		job{5 * time.Second, func(c rig.Client) { s.create(c, tokens["throttled"], "throttled by cloud", "?throttle") }},
		job{time.Second, func(c rig.Client) { s.plan(c, func() call { return s.readPort(tokens["planner"]) }) }},
		job{time.Second, func(c rig.Client) { c.Transport.CloseIdleConnections() }},
	)
}

func (s *soak) request(who *session, method, path string, body io.Reader) *http.Request {
	return rig.NewRequest(s.t.Context(), method, s.URL(s.cloud.services.url())+path, body, "X-Auth-Token", *who.token.Load())
}

// someSize is below 1<<bits, and as likely small as large.
func someSize(bits int) int { return 1 + rand.N(1<<rand.N(bits+1)) }

// list has a marker of its own, so that another client's answer is a wrong one.
func (s *soak) list(who *session, gzipped bool) call {
	marker, count := harness.UniqueName("list"), someSize(12)
	c := call{kind: "list", status: http.StatusOK, streamed: true}
	c.request = s.request(who, http.MethodGet, fmt.Sprintf("/compute/servers?marker=%s&limit=%d", marker, count), nil)
	if gzipped {
		c.kind = "gzipped list"
		c.request.Header.Set("Accept-Encoding", "gzip")
	}
	c.check = func(got harness.Response) (err error) {
		var body io.Reader = strings.NewReader(got.Body)
		if gzipped {
			if body, err = gzip.NewReader(body); err != nil {
				return err
			}
		}
		return sameBytes(body, strings.NewReader(s.cloud.serverList(s.URL(s.cloud.services.url()), marker, count)))
	}
	return c
}

func sameBytes(got, want io.Reader) error {
	gotSum, err := rig.Checksum(got)
	if wantSum, _ := rig.Checksum(want); gotSum != wantSum {
		return errors.Join(fmt.Errorf("got %s, want %s", gotSum, wantSum), err)
	}
	return err
}

func objectPath(size int64) string {
	return fmt.Sprintf("/swift/v1/objects/%d?temp_url_sig=planted", size)
}

func (s *soak) download(who *session) call {
	size := int64(someSize(23))
	return call{
		kind: "download", request: s.request(who, http.MethodGet, objectPath(size), nil), status: http.StatusOK, streamed: true,
		check: func(got harness.Response) error { return sameBytes(strings.NewReader(got.Body), rig.Object(size)) },
	}
}

func (s *soak) upload(who *session) call {
	size := int64(someSize(23))
	request := s.request(who, http.MethodPut, objectPath(size), halting(rig.Object(size), size))
	if size%2 == 0 {
		request.ContentLength = size
	}
	want, _ := rig.Checksum(rig.Object(size))
	return call{kind: "upload", request: request, status: http.StatusCreated, streamed: true, check: hasHeader("Etag", want)}
}

func hasHeader(name, want string) func(harness.Response) error {
	return func(got harness.Response) error {
		if value := got.Header.Get(name); value != want {
			return fmt.Errorf("%s is %q, want %q", name, value, want)
		}
		return nil
	}
}

// create checks that a 201 made one server and a 429 none. The cloud checks that nothing makes two.
func (s *soak) create(client rig.Client, who *session, kind, query string) {
	name := harness.UniqueName("server")
	_, verdict := s.judge(client, call{
		kind: kind, request: s.request(who, http.MethodPost, "/compute/servers"+query, strings.NewReader(name)), throttled: kind != "create",
		status: http.StatusCreated, check: hasHeader("Location", s.URL(s.cloud.services.url())+"/compute/servers/"+name),
	})
	switch created := s.cloud.servers.count(name, "created") > 0; {
	case verdict == right && !created, verdict == refused && created:
		s.t.Errorf("%s: the answer was %s, but created is %t", kind, verdict, created)
	case verdict != right && created:
		s.tally.add(kind, "(done, answer lost)")
	}
}

// burst sends more than the greedy user's limit can hold.
func (s *soak) burst(client rig.Client, greedy *session) {
	var all sync.WaitGroup
	for range 30 {
		all.Go(func() { s.create(client, greedy, "throttled by proxy", "") })
	}
	all.Wait()
}

// abandon hangs up on a request at any point. Its harm would show in other calls, in the cloud, or as a leak.
func (s *soak) abandon(client rig.Client, who, greedy *session) {
	requests := []*http.Request{
		s.list(who, false).request, s.list(who, true).request, s.download(who).request, s.upload(who).request,
		s.request(who, http.MethodPost, "/compute/servers", strings.NewReader(harness.UniqueName("server"))),
		s.list(greedy, false).request, // held, as a rule
		s.LoginRequest(s.t.Context(), who.user),
	}
	if hangUp(client, requests[rand.N(len(requests))], rand.N(100*time.Millisecond)) {
		s.tally.add("abandoned", "in time")
	} else {
		s.tally.add("abandoned", "too late")
	}
}

// hangUp gives a request up after a while, and reports whether that was before its answer.
func hangUp(client rig.Client, request *http.Request, after time.Duration) (inTime bool) {
	ctx, cancel := context.WithTimeout(request.Context(), after)
	defer cancel()
	// On HTTP/1, a late cancellation could otherwise hit the connection's next request.
	request.Close = client.Name == "HTTP1"
	return client.Do(request.WithContext(ctx)).Status == 0
}
