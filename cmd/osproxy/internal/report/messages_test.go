package report

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/proxy"
	"github.com/osproxy/osproxy/proxy/request"
)

func TestTheClosingLineTellsOfEachTrouble(t *testing.T) {
	login := func(f *proxy.Finished) { f.Call.Kind = keystone.LoginV3 }
	own := func(reason string) func(*proxy.Finished) {
		return func(f *proxy.Finished) { f.Error = apierror.New(f.Status, reason, "no") }
	}
	for _, c := range []struct {
		exchange
		want string
	}{
		{exchange{status: 404}, "none waited, none failed"},
		{exchange{status: 401, edit: func(f *proxy.Finished) { f.VersionDocument = true }}, "none waited, none failed"},
		{exchange{status: 401, edit: login, header: http.Header{"Openstack-Auth-Receipt": {"r"}}}, "none waited, none failed"},
		{exchange{status: 401, edit: login}, "1 login refused by Keystone"},
		{exchange{status: 401, edit: own(apierror.ReasonLockout)}, "1 login kept from Keystone"},
		{exchange{status: 429, edit: own(apierror.ReasonRate)}, "1 refused by the proxy"},
		{exchange{status: 404, method: "POST"}, "1 failed"},
		{exchange{status: 401}, "1 failed"},
		{exchange{status: 502, edit: own("")}, "1 failed"},
		{exchange{edit: func(f *proxy.Finished) { f.Trace.Retries.Add(2) }}, "2 calls retried"},
	} {
		r := newRig(t, "")
		r.play(c.exchange)
		if got := r.finish(); got != "osproxy: 1 request: "+c.want+"\n" {
			t.Errorf("after a %d: got %q, want %q", c.status, got, c.want)
		}
	}
}

func TestWaitsAreToldOfNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		go r.tellOfWaits(t.Context())
		wait := func(reason, rule string, duration time.Duration) {
			trace := new(request.Trace)
			trace.Rule.Store(&rule)
			r.Started(trace)
			trace.BeginWait(reason)
			time.AfterFunc(duration, trace.EndWait)
		}
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if got := r.stderr.take(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}

		wait(apierror.ReasonRate, "default", 2200*time.Millisecond)
		expect(10*time.Second, "")

		wait(apierror.ReasonRate, "default", 10*time.Second)
		wait(apierror.ReasonRate, "default", 10*time.Second)
		wait(apierror.ReasonUpstream, "", 10*time.Second)
		wait(apierror.ReasonRate, "ports", 30*time.Second)
		expect(3*time.Second, "osproxy: waiting: 1 request for the cloud's own rate limit; "+
			`2 requests for the rate limit (--rate); 1 request for the rate of the rule "ports"`+"\n")
		expect(19*time.Second, "")
		expect(time.Second, `osproxy: waiting: 1 request for the rate of the rule "ports"`+"\n")
		expect(time.Minute, "")
	})
}

func TestOnlyATerminalIsToldOfWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		r.play(exchange{wait: time.Minute})
		if got := r.finish(); !strings.HasPrefix(got, "osproxy: 1 request: 1 waited up to 1m0s ") || strings.Count(got, "\n") != 1 {
			t.Errorf("got %q", got)
		}
	})
}

func TestLogRecordsBecomeSentences(t *testing.T) {
	var out strings.Builder
	log := slog.New(NewLogHandler(&out, slog.LevelWarn))
	log.Info("hidden")
	log.Warn("audit: login answered locally", "account", "ann\x1b[2J\n", "address", "127.0.0.1", "user_agent", "curl", "detail", "", "outcome", "would be held")
	log.Warn("audit: login answered locally", "account", "ann", "outcome", "held")
	log.With("cloud", "east").Error("the store is down", "error", errors.New("disk full"))
	const want = `osproxy: warning: login answered locally (account ann\x1b[2J\n, user agent curl, outcome would be held)` + "\n" +
		"osproxy: error: the store is down: disk full (cloud east)\n"
	if out.String() != want {
		t.Errorf("got %q", &out)
	}
}

func quiet(o *Options)  { o.Quiet = true }
func asJSON(o *Options) { o.JSON = true }

func TestAQuietRunGivesOnlyTheReportThatWasAskedFor(t *testing.T) {
	r := newRig(t, "run.json", quiet)
	r.play(exchange{})
	if report, told := r.finishJSON(), r.stderr.take(); report.Totals.Requests != 1 || told != "" {
		t.Errorf("got %+v and %q", report.Totals, told)
	}
	r = newRig(t, asTable, quiet)
	r.play(exchange{})
	if got := r.finish(); !strings.Contains(got, "ROUTE") || strings.Contains(got, "osproxy:") {
		t.Errorf("got %q", got)
	}
}

func TestEveryLineIsJSONIfThatIsTheFormat(t *testing.T) {
	for _, form := range everyForm {
		r := newRig(t, form, asJSON)
		r.play(exchange{})
		must(t, r.Finish())
		lines := strings.Split(strings.TrimSuffix(r.stderr.take(), "\n"), "\n")
		if len(lines) != 2 || !jsontext.Value(lines[0]).IsValid() || !jsontext.Value(lines[1]).IsValid() {
			t.Fatalf("%s: got %q", form, lines)
		}
		wantTexts(t, lines[1], `"msg":"1 request: none `, `"totals":{"requests":1,`)
	}
}

func TestAJSONLogHasNoControlCharacter(t *testing.T) {
	const hostile = "a\x7f\u009b\u202e"
	var out strings.Builder
	slog.New(NewJSONHandler(&out, slog.LevelInfo)).Warn(hostile, "user_agent", hostile, "error", errors.New(hostile), "count", 2)
	if got := out.String(); strings.Count(got, `"a\\x7f\\u009b\\u202e"`) != 3 || !strings.Contains(got, `"count":2`) {
		t.Errorf("got %q", got)
	}
}
