package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

func TestEachClientGetsARefusalThatItNotices(t *testing.T) {
	r := newRig(t, limited(1, 0))
	bases := map[string]string{}
	for _, service := range []string{"compute", "dns", "object-store", "image"} {
		_, bases[service] = r.mount(service, "/v2", func(http.ResponseWriter, *http.Request) {})
	}
	for range 5 {
		r.want(r.get(bases["compute"]+"/servers"), 200)
	}
	r.want(r.login("/v3/auth/tokens", "hunter2"), 201) // another token, and the same bucket
	for _, got := range []reply{
		r.want(r.get(bases["compute"]+"/servers"), 429, `{"error":{"code":429,"title":"Too Many Requests","message":"osproxy: Too many requests`),
		r.want(r.do(http.MethodDelete, bases["dns"]+"/zones/1", ""), 503, `{"code":503,"title":"Service Unavailable","message":"osproxy: `),
		r.want(r.do(http.MethodPut, bases["image"]+"/images/1/file", "bytes"), 503),
		r.want(r.do(http.MethodPut, bases["compute"]+"/servers/1", "{}", "Content-Type", "application/json"), 429),
	} {
		var seconds uint
		if _, err := fmt.Sscanln(got.header.Get("Retry-After"), &seconds); err != nil || seconds < 1 || got.header.Get("RateLimit-Policy") != `"default";q=1;w=60` {
			t.Errorf("got %v", got.header)
		}
	}
	if got := r.want(r.get(bases["object-store"]+"/c"), 429); got.body != "" {
		t.Errorf("Swift's refusal has the body %s", got.body)
	}
	r.want(r.get(bases["compute"]), 200)
	r.awaitMetric(`osproxy_user_paced_requests_total{outcome="refused",user="bob@Default"} 5`)
}

func TestAnAbandonedRequestIsNeverSent(t *testing.T) {
	r := newRig(t, limited(3, 25*time.Second))
	var arrived atomic.Int32
	_, nova := r.mount("compute", "/v2", func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	for range 5 {
		r.get(nova + "/servers")
	}
	for range 2 { // there is room for one, so the second waits only if the first was refunded
		ctx, cancel := context.WithCancel(t.Context())
		go r.send(r.request(http.MethodPost, nova+"/servers", strings.NewReader("{}")).WithContext(ctx))
		r.awaitMetric("osproxy_requests_held 1")
		cancel()
		r.awaitMetric("osproxy_requests_in_flight 0")
	}
	if arrived.Load() != 5 {
		t.Errorf("%d requests arrived", arrived.Load())
	}
}

func TestObserveModeOnlyReports(t *testing.T) {
	r := newRig(t, limited(1, 0), func(c *config.Config) { c.Mode = config.Observe })
	_, nova := r.mount("compute", "/v2", func(http.ResponseWriter, *http.Request) {})
	for range 7 {
		r.want(r.get(nova+"/servers"), 200)
	}
	r.awaitMetric(`osproxy_observed_refusals_total{reason="rate"} 2`)
}

func TestMadeUpTokensDoNotMultiplyLoadOnKeystone(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Limits.Rate = config.Rate{} })
	_, nova := r.mount("compute", "/v2", func(http.ResponseWriter, *http.Request) {})
	r.start()
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() { r.get(nova + "/servers") })
	}
	if all.Wait(); r.cloud.Validations() != 1 {
		t.Errorf("one token was looked up %d times", r.cloud.Validations())
	}
	start := time.Now()
	for i := range 300 {
		r.want(r.get(nova+"/servers", "X-Auth-Token", fmt.Sprint(i)), 200)
	}
	if allowed := 42 + 2*time.Since(start).Seconds(); float64(r.cloud.Validations()) > allowed {
		t.Errorf("%d lookups", r.cloud.Validations())
	}
}

// failing answers with each status in turn, 0 for a reset, and then echoes the request's body.
func failing(calls *atomic.Int32, retryAfter string, statuses ...int) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		switch call := int(calls.Add(1)); {
		case call > len(statuses):
			_, _ = w.Write(body)
		case statuses[call-1] == 0:
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Retry-After", retryAfter)
			w.Header().Set("X-RateLimit-Remaining", "99") // gateways put these on any answer
			w.Header().Set("X-Retry-After", retryAfter)
			w.WriteHeader(statuses[call-1])
		}
	}
}

func TestWhatIsSentAgain(t *testing.T) {
	large := strings.Repeat("x", 100_000)
	for name, c := range map[string]struct {
		method, body, retryAfter string
		statuses                 []int
		want, calls              int
		told                     string
	}{
		"a throttled write":                         {"POST", "create", "0.01", []int{429, 498, 413}, 200, 4, ""},
		"a write too large":                         {"POST", large, "0.2", []int{429}, 429, 1, "1"},
		"a delay past max_wait":                     {"GET", "", "90.5", []int{429}, 429, 1, "91"},
		"a quota":                                   {"POST", "create", "0", []int{413}, 413, 1, "0"},
		"a read through a blip":                     {"GET", "", "", []int{0, 504}, 200, 3, ""},
		"a read that timed out":                     {"GET", "", "", []int{408}, 200, 2, ""},
		"a write that timed out":                    {"POST", "create", "", []int{408}, 408, 1, ""},
		"a write too large, with no delay":          {"POST", large, "", []int{429}, 429, 1, "1"},
		"a read that fails":                         {"GET", "", "", []int{500}, 500, 1, ""},
		"a write with no answer":                    {"POST", "create", "", []int{0}, 502, 1, ""},
		"a read told to wait":                       {"GET", "", "0.01", []int{503}, 200, 2, ""},
		"a write that a gateway may have forwarded": {"POST", "create", "0.01", []int{503}, 503, 1, "1"},
		"a write that met a 503":                    {"DELETE", "", "", []int{503}, 503, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var calls atomic.Int32
			_, nova := r.mount("compute", "/v2", failing(&calls, c.retryAfter, c.statuses...))
			got := r.want(r.do(c.method, nova+"/servers", c.body), c.want)
			if int(calls.Load()) != c.calls || got.header.Get("Retry-After") != c.told || c.want == 200 && got.body != c.body {
				t.Errorf("%d calls gave %v %.100s", calls.Load(), got.header, got.body)
			}
		})
	}
}

func TestRetriesDoNotAmplifyAnOutage(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	_, nova := r.mount("compute", "/v2", func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	var all sync.WaitGroup
	for range 60 {
		all.Go(func() { r.get(nova + "/servers") })
	}
	if all.Wait(); calls.Load() != 60+20 {
		t.Errorf("60 requests made %d calls", calls.Load())
	}
}

func TestADownloadGivesUpItsSlotWithItsHeaders(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Limits.InFlight, c.Limits.MaxWait = 1, 0 })
	entered, done := make(chan bool), make(chan bool)
	defer close(done)
	_, swift := r.mount("object-store", "/v1", func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/v1/download":
			_, _ = io.WriteString(w, "first bytes")
			w.(http.Flusher).Flush()
		case "/v1/slow":
			entered <- true
		default:
			return
		}
		<-done
	})
	download, err := r.server.Client().Do(r.request(http.MethodGet, swift+"/download", nil))
	must(t, err)
	defer download.Body.Close()
	// A chunked request takes a slot like any other.
	r.dial("POST " + swift + "/slow HTTP/1.1\r\nHost: proxy\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n")
	<-entered
	r.want(r.get(swift+"/one-too-many"), 429)
}
