package report

import (
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/config"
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
