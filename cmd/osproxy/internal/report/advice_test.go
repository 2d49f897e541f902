package report

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/proxy"
)

func fivePerSecond(o *Options) { o.Limits.Rate = config.Rate{Count: 5, Window: time.Second} }

func TestTunnelledOriginsAreNamedOnlyIfARateIsSet(t *testing.T) {
	for name, c := range map[string]struct {
		limits func(*Options)
		named  bool
	}{
		"a rate":      {fivePerSecond, true},
		"the default": {func(*Options) {}, false},
		"off":         {func(o *Options) { o.Limits.Rate = config.Rate{} }, false},
	} {
		r := newRig(t, "", c.limits)
		r.play(exchange{})
		r.SetTunnelled([]string{"https://swift.example"})
		if got := r.finish(); strings.Contains(got, "did not apply to https://swift.example,") != c.named {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOnlyARunThatSentNothingIsToldOfTheWaysRoundTheProxy(t *testing.T) {
	wantTexts(t, newRig(t, "").finish(), "osproxy: the command sent no request to a cloud. If", "sudo", "become", "no_proxy", "Java", "--auth-url")
	r := newRig(t, "")
	r.play(exchange{})
	if got := r.finish(); strings.Contains(got, "sudo") {
		t.Errorf("got %q", got)
	}
}

// together plays exchanges side by side, each a moment after the last, so many times over.
func (r *rig) together(rounds int, exchanges ...exchange) {
	for range rounds {
		var all sync.WaitGroup
		for _, e := range exchanges {
			all.Go(func() { r.play(e) })
			time.Sleep(time.Millisecond)
		}
		all.Wait()
	}
}

func times(n int, e exchange) []exchange { return slices.Repeat([]exchange{e}, n) }

func TestAdviceIsGivenOnlyWhereItFits(t *testing.T) {
	listable := func(agent string, isMerged bool) exchange {
		return exchange{wait: time.Second, inCloud: 100 * time.Millisecond, edit: func(f *proxy.Finished) {
			f.UserAgent = agent
			f.Trace.Listable.Store(true)
			f.Trace.Merged.Store(isMerged)
		}}
	}
	var (
		refresh  = listable("HashiCorp Terraform/1.9", true)
		served   = exchange{inCloud: time.Second}
		refused  = exchange{method: "POST", status: 503}
		retried  = exchange{inCloud: time.Second, edit: func(f *proxy.Finished) { f.Trace.Unavailable.Store(true) }}
		ownError = exchange{status: 503, edit: func(f *proxy.Finished) { f.Error = apierror.New(503, "", "no") }}
		paced    = exchange{wait: 2 * time.Second, inCloud: time.Second}
		byRule   = exchange{wait: 4 * time.Second, edit: func(f *proxy.Finished) { f.Trace.Rule.Store(new("ports")) }}
	)
	for name, c := range map[string]struct {
		rounds   int
		together []exchange
		then     []exchange
		want     string // a pattern for all the advice
	}{
		"a paced run":              {2, times(3, paced), nil, `That limit set the pace: raise --rate [a-z ]+\.`},
		"a run paced by a rule":    {1, times(1, byRule), nil, `.* raise the rate of the rule "ports" [a-z ]+\.`},
		"a short paced run":        {1, times(3, exchange{wait: time.Second}), nil, ``},
		"a slow cloud":             {2, times(3, exchange{wait: time.Second, inCloud: 2 * time.Second}), nil, ``},
		"a cloud that throttles":   {2, times(3, exchange{wait: 3 * time.Second, waitFor: apierror.ReasonUpstream}), nil, ``},
		"reads that wait to merge": {2, times(3, exchange{wait: 3 * time.Second, waitFor: limit.ReasonMerging}), nil, ``},

		"a plan":                 {20, times(10, refresh), nil, `With -parallelism=100, [a-z ]+\.`},
		"a plan at 100":          {5, times(100, refresh), nil, ``},
		"a small plan":           {5, times(10, refresh), nil, ``},
		"an apply":               {20, append(times(6, refresh), times(4, exchange{method: "POST"})...), nil, ``},
		"another client's reads": {20, times(10, listable("openstacksdk/4.0", true)), nil, ``},

		"a burst of writes":      {1, append(times(2, served), times(8, refused)...), nil, `The cloud answered 8 requests with 503 .* set --rate and --burst .*1\.`},
		"bursts of reads":        {3, append(times(2, served), times(8, retried)...), nil, `The cloud answered 24 requests with 503 .*1\.`},
		"served on a second try": {2, times(10, retried), nil, `The cloud answered 20 requests with 503 .*1\.`},
		"a stray 503":            {1, []exchange{served, refused}, nil, ``},
		"an outage":              {3, times(10, refused), nil, ``},
		"an outage that ends":    {1, times(10, retried), times(5, served), ``},
		"one service is down":    {3, append(times(2, exchange{service: "compute", inCloud: time.Second}), times(8, refused)...), nil, ``},
		"the proxy's own error":  {1, append(times(2, served), times(8, ownError)...), nil, ``},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, "run.json")
			r.together(c.rounds, c.together...)
			r.play(c.then...)
			got := strings.Join(r.finishJSON().Advice, " ")
			if !regexp.MustCompile(`^`+c.want+`$`).MatchString(got) || !strings.HasSuffix(r.stderr.take(), got+"\n") {
				t.Errorf("%s: got %q", name, got)
			}
		})
	}
}

func TestARateThatIsSetAlreadyIsToBeLowered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "", fivePerSecond)
		r.together(1, append(times(1, exchange{wait: time.Minute}), times(3, exchange{status: 503})...)...)
		if got := r.finish(); !strings.HasSuffix(got, ": lower --rate and --burst.\n") || strings.Contains(got, "raise") {
			t.Errorf("got %q", got)
		}
	})
}

func TestTheClosingLineNamesWhatRequestsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		r.together(1, append(times(50, exchange{wait: time.Second, waitFor: apierror.ReasonInFlight}), exchange{wait: 2 * time.Second})...)
		const want = "osproxy: 51 requests: 51 waited up to 2s mostly for the cloud to answer earlier ones (limits.in_flight)\n"
		if got := r.finish(); got != want {
			t.Errorf("got %q", got)
		}
	})
}
