package lockout

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

var verdictNames = map[Verdict]string{
	Go: "go", Trade: "trade", Wait: "wait", ProbeFirst: "probe", ProveFirst: "prove", SkipProof: "skip",
	Refuse: "refuse", NoBudget: "held", TooManyGuesses: "guesses", Paused: "paused", Silent: "silent",
	Unavailable: "unavailable", Unconfirmed: "unconfirmed", UnknownAddress: "unknown",
}

var tryOptions = map[string]func(*Try){
	"abroad":     fromAbroad,
	"follow":     asFollowUp,
	"scoped":     func(t *Try) { t.Scope = "one" },
	"rescoped":   func(t *Try) { t.Scope = "two" },
	"thrice":     func(t *Try) { t.Scope = "three" },
	"unprobed":   func(t *Try) { t.Probe = NotProbed },
	"unanswered": func(t *Try) { t.Probe = ProbeUnanswered },
	"domainlost": func(t *Try) { t.DomainSilent = true },
	"mayskip":    func(t *Try) { t.MaySkipProof = true },
	"reuse":      func(t *Try) { t.Reuse = true },
	"loopback":   func(t *Try) { t.Loopback = true },
	"release":    released(ReleaseAsked),
	"yes":        released(ReleaseConfirmed),
	"byid":       spelled(keystone.Spelling{Name: "bob", DomainID: "d2"}),
	"byname":     spelled(keystone.Spelling{Name: "bob", DomainName: "Other"}),
	"BOB":        spelled(keystone.Spelling{Name: "BOB", DomainID: "default"}),
}

// play runs a script. A word is a pause, a command, or password[,option...][=verdict[+until]].
// The verdict is go unless given. The options sent, lost, 401 and 429 say what becomes of the password.
func play(t *testing.T, w *world, script string) {
	t.Helper()
	commands := map[string]func(){
		"DOWN": func() { w.storeDown = true }, "RESTART": func() { w.witness, w.revoked = "", false },
		"RESET": func() { w.changePassword("new", false) }, "RELEASE": func() { w.selectBob().Release() },
		"CHECK": func() { w.check(&w.messages[0]) }, "ANSWER": func() { w.answer(0) }, "CRASH": func() { w.lose(0, true) },
	}
	for word := range strings.FieldsSeq(script) {
		if pause, err := time.ParseDuration(word); err == nil {
			w.wait(pause)
			continue
		}
		if command := commands[word]; command != nil {
			command()
			continue
		}
		login, want, _ := strings.Cut(word, "=")
		options := strings.Split(login, ",")
		attempt := try(Hash(options[0]))
		for _, option := range options[1:] {
			if change := tryOptions[option]; change != nil {
				change(&attempt)
			}
		}
		decision := w.begin(attempt)
		got := verdictNames[decision.Verdict]
		if !decision.Until.IsZero() {
			got += "+" + strings.TrimSuffix(decision.Until.Sub(w.now).String(), "0s")
		}
		if got != want && (want != "" || decision.Verdict != Go) {
			t.Fatalf("%s got %s, in: %s", word, got, script)
		}
		switch last := len(w.messages) - 1; {
		case decision.Verdict != Go, strings.HasSuffix(login, ",sent"):
		case strings.HasSuffix(login, ",lost"):
			w.lose(last, false)
		case strings.HasSuffix(login, ",429"):
			w.policy.Settle(&w.record, w.messages[last].try, Throttled, w.now)
			w.messages = w.messages[:last]
		default:
			w.messages[last].wrongScope = strings.HasSuffix(login, ",401")
			w.answer(last)
		}
	}
}

func TestEachRule(t *testing.T) {
	for name, script := range map[string]string{
		"the budget":                          "a b c d e=held",
		"a domain's id may be its name":       "a,byid b,byid c,byname d,byname e,byid=held",
		"a success restarts the count":        "a b c right d e f",
		"a success clears no later failure":   "right,sent CHECK a ANSWER b c d=held+30m",
		"one attempt at a time":               "a,sent a=wait b",
		"a refusal is retried once, after D":  "a a=refuse+30m 30m a 30m a=refuse",
		"retries never take the last attempt": "a b c 30m a=refuse right",
		"nor do those in another scope":       "a,scoped b c a,rescoped=held",
		"scopes share a password's share":     "a,scoped a,rescoped a,thrice=held",
		"a refusal ends a proof":              "right RESET right a b new",

		"the last attempt waits for the others":    "a b c,sent d=wait",
		"the last attempt is kept for the proven":  "right a b c d=held+30m right",
		"a known address gets it after D":          "right a b c 30m d,abroad=held d",
		"unless the proven password is offered":    "right a b c 20m right,reuse=trade 10m d=held+20m",
		"another spelling cannot take it":          "right a b c d,BOB=held+30m",
		"release ACCOUNT frees it, and no attempt": "right a b c RELEASE a RELEASE d=held",

		"no password without the store":       "right DOWN a=unavailable right=trade RESTART right=unavailable right,release=unavailable",
		"a witness after a lost answer":       "right a,lost right=trade 5m right",
		"a witness in place of a hold":        "right a,lost 5m right,unanswered=trade",
		"a witness for the proven one only":   "right right,scoped,401 right,reuse",
		"a witness never for a release":       "right a,lost right,release",
		"a witness when throttled":            "right right,429 right=trade 30m right",
		"one request when throttled":          "right right,429 RESTART a,mayskip right,mayskip=skip",
		"an early password":                   "right new new=refuse+30m RESET new",
		"only if nothing else is spent":       "right new a RESET new=refuse+30m",
		"a probe after a lost answer":         "a,lost b,unprobed=probe b,unanswered=silent b",
		"and after another in the domain":     "a,unprobed b,domainlost,unprobed=probe",
		"pauses grow":                         "right,lost right=paused+3s 3s right,lost right=paused+1m",
		"the last attempt waits out a fault":  "a b c,lost right=paused+30m 30m right",
		"a success ends the fault":            "a,lost b,lost right RESTART c right,unprobed",
		"a lost attempt outlives a success":   "a,lost b,lost 4m right c d=held+30m",
		"until it cannot be checked any more": "a,lost b,lost 5m right c d e",
		"a dead sender's attempt is lost":     "a,sent CRASH 7s a=paused+2s",

		"follow-ups need a proof":               "right a,follow=prove",
		"and another after a 401":               "right right,follow,401 right,follow=prove right right,follow",
		"and leave it the last attempt":         "right a b c right,follow=prove",
		"they go side by side, up to the share": "right right,follow,sent right,follow,sent right,follow=wait",
		"but not beside a proof":                "right right,sent right,follow=wait",
		"a proof is the last resort":            "right,follow,401 right,follow,401 right,follow=prove right",
		"also with one attempt left":            "right,follow a b right,follow,401 right,follow=prove right",
		"a stale one leaves the last attempt":   "b c a,follow a,follow=prove a=held",
		"a cloud that comes to need the factor": "right right,401 right,follow=prove right,follow,release right,follow,401 right,follow",

		"guesses are limited by group":    "right a,abroad b,abroad c,abroad d,abroad=held e,abroad=held right,abroad=guesses+30m right",
		"and end after D":                 "a b c d e=held f=guesses+30m 30m f=held",
		"a success clears them":           "a right b right c right d right e right f right",
		"a counted guess is not refused":  "a b c d e=held e=held",
		"a release goes despite holds":    "a a,release right,lost right,release,loopback",
		"but one at a time":               "a,sent right,release=wait",
		"and asks before it may lock":     "a b c d e=held right,release,loopback=unconfirmed right,yes,loopback right",
		"a stranger cannot take the last": "right a b c right,yes,abroad=unknown right,release",
		"a confirmed success ends losses": "a,lost b,lost c,lost d,release,loopback,lost right,yes,loopback RESTART right",
	} {
		t.Run(name, func(t *testing.T) { play(t, newWorld(5), script) })
	}
}

func TestAGuessInFlightMayBeRight(t *testing.T) {
	w := newWorld(5)
	w.policy.ForgetAfter = time.Minute
	play(t, w, "a b c d 1m right,sent e=wait ANSWER e")
}

func TestAClockThatWasAheadProlongsNoHold(t *testing.T) {
	play(t, newWorld(5), "24h a b,lost -24h a=refuse+30m b=paused+3s")
}

func TestMadeUpDomainsAreCappedAndMergedButNotForgotten(t *testing.T) {
	w := newWorld(5)
	play(t, w, "right")
	inDomain := func(name string) Try { return with(typo, spelled(keystone.Spelling{Name: "bob", DomainName: name}))(w) }
	w.login(inDomain("Other"))
	for round := range 4 {
		for i := range 100 {
			w.login(inDomain(fmt.Sprint(round, "-", i)))
		}
		if n := len(w.record.Attempts); n > maxStrangerGuesses+round+1 {
			t.Fatalf("the record has %d attempts", n)
		}
		w.wait(duration)
		w.login(inDomain("Other"))
		if w.checkSafety(); w.broken != "" {
			t.Fatal(w.broken)
		}
	}
	play(t, w, "a b c right")
}

func TestObserveModeCannotGrowARecordWithoutBound(t *testing.T) {
	w := newWorld(5)
	for i := range 2 * maxObserved {
		w.policy.Settle(&w.record, Try{ID: fmt.Sprint(i), Spelling: keystone.Spelling{Name: "bob", DomainName: fmt.Sprint(i)}}, Refused, w.now)
	}
	if len(w.record.Attempts) != maxObserved {
		t.Errorf("the record has %d attempts", len(w.record.Attempts))
	}
}

func TestCarryKeepsWhatASuccessDidNotClear(t *testing.T) {
	w, sent := newWorld(5), epoch.Add(time.Second)
	w.wait(time.Minute)
	play(t, w, "right")
	id := keystone.Spelling{ID: bob.ID}
	w.record.Carry([]Attempt{
		{ID: "before", Spelling: id, At: epoch, Ended: epoch},
		{ID: "after", Spelling: id, At: sent.Add(time.Second), Ended: sent.Add(time.Second)},
		{ID: "in flight", Spelling: id, Lease: w.now},
	}, sent, w.now)
	if spent := w.record.spent(byName); len(spent) != 2 {
		t.Errorf("spent: %+v", spent)
	}
}

func TestAResetClearsNoFailureThatCameAfterItWasSent(t *testing.T) {
	w := newWorld(5)
	play(t, w, "a 2s b 1s")
	w.record.Restart(bob, w.policy.StampAt(&w.record, epoch.Add(time.Second), w.now))
	if spent := w.record.spent(byName); len(spent) != 1 {
		t.Errorf("spent: %+v", spent)
	}
}

func TestJudge(t *testing.T) {
	login := keystone.Call{Kind: keystone.LoginV3}
	for want, statuses := range map[Outcome][]int{
		Unchecked: {400, 404, 405, 413}, Throttled: {429}, Refused: {401},
		Lost: {200, 302, 403, 408, 409, 500, 502, 503, 504},
	} {
		for _, status := range statuses {
			if got, _ := Judge(login, &keystone.Answer{Status: status}); got != want {
				t.Errorf("%d has outcome %d, want %d", status, got, want)
			}
		}
	}
	if got, _ := Judge(login, nil); got != Lost {
		t.Errorf("silence has outcome %d", got)
	}
	impersonating := `{"token":{"user":{"id":"trustor","name":"ann"},"OS-TRUST:trust":{"trustee_user":{"id":"trustee"}}}}`
	outcome, grant := Judge(login, &keystone.Answer{Status: http.StatusCreated, Body: []byte(impersonating)})
	if outcome != Accepted || grant.User != (keystone.Entity{ID: "trustee"}) {
		t.Errorf("a trustee's login clears the count of %+v", grant.User)
	}
	for status, want := range map[int]Probe{0: ProbeUnanswered, 302: ProbeAnswered, 401: ProbeAnswered, 403: ProbeAnswered, 429: ProbeUnanswered, 503: ProbeUnanswered} {
		if ProbeOf(status) != want {
			t.Errorf("a probe that gets %d is misjudged", status)
		}
	}
}
