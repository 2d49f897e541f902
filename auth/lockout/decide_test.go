package lockout

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

var (
	actionNames = map[Action]string{Send: "send", Trade: "trade", Wait: "wait", CanaryFirst: "canary", ProveFirst: "prove", SkipProof: "skip"}
	reasonNames = map[Reason]string{
		AlreadyRefused: "refuse", NoBudget: "held", TooManyGuesses: "guesses", Paused: "paused", Silent: "silent",
		Unavailable: "unavailable", Unconfirmed: "unconfirmed", UnknownAddress: "unknown",
	}
)

func describe(decision Decision, now time.Time) string {
	text := cmp.Or(actionNames[decision.Action], reasonNames[decision.Reason])
	if !decision.Until.IsZero() {
		text += "+" + strings.TrimSuffix(decision.Until.Sub(now).String(), "0s")
	}
	return text
}

var tryOptions = map[string]func(*Try){
	"abroad":     fromAbroad,
	"follow":     asFollowUp,
	"scoped":     func(t *Try) { t.Scope = "one" },
	"rescoped":   func(t *Try) { t.Scope = "two" },
	"thrice":     func(t *Try) { t.Scope = "three" },
	"nocanary":   func(t *Try) { t.Canary = NoCanary },
	"unanswered": func(t *Try) { t.Canary = CanaryUnanswered },
	"apart":      fromAnotherProcess,
	"third":      func(t *Try) { t.Process = "third" },
	"owner":      func(t *Try) { t.Authenticated = true },
	"mayskip":    func(t *Try) { t.MaySkipProof = true },
	"reuse":      func(t *Try) { t.Reuse = true },
	"loopback":   func(t *Try) { t.Loopback = true },
	"release":    released(ReleaseAsked),
	"yes":        released(ReleaseConfirmed),
	"byid":       spelled(keystone.Spelling{Name: "bob", DomainID: "d2"}),
	"byname":     spelled(keystone.Spelling{Name: "bob", DomainName: "Other"}),
	"BOB":        spelled(keystone.Spelling{Name: "BOB", DomainID: "default"}),
}

// play runs a script. A word is a pause, a command, or password[,option...][=decision[+until]].
// The decision is send unless given. The options sent, lost, 401 and 429 say what becomes of the password.
func play(t *testing.T, w *world, script string) {
	t.Helper()
	commands := map[string]func(){
		"DOWN": func() { w.storeDown = true }, "RESTART": func() { w.witness, w.revoked = "", false },
		"RESET": func() { w.changePassword("new", false) }, "RELEASE": func() { w.selectBob().Release() },
		"HERE": func() { w.url = 0 }, "THERE": func() { w.url = 1 }, "ZERO": func() { _ = w.selectBob().Reset() },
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
		if got := describe(decision, w.now); got != cmp.Or(want, "send") {
			t.Fatalf("%s got %s, in: %s", word, got, script)
		}
		switch last := len(w.messages) - 1; {
		case decision.Action != Send, strings.HasSuffix(login, ",sent"):
		case strings.HasSuffix(login, ",lost"):
			w.lose(last, false)
		case strings.HasSuffix(login, ",429"):
			w.record().Settle(w.messages[last].try, Throttled, w.now)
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

		"no password without the store":           "right DOWN a=unavailable right=trade RESTART right=unavailable right,release=unavailable",
		"no witness for another's loss":           "right a,lost right",
		"a witness in place of a hold":            "right a,lost 5m right,unanswered=trade",
		"a witness for the proven one only":       "right right,scoped,401 right,reuse",
		"a witness never for a release":           "right DOWN right,release=unavailable",
		"no witness for an earlier 429":           "right right,429 right",
		"one request when throttled":              "right right,429 RESTART a,mayskip right,mayskip=skip",
		"an early password":                       "right new new=refuse+30m RESET new",
		"only if nothing else is spent":           "right new a RESET new=refuse+30m",
		"a canary after a lost answer":            "a,nocanary,lost b,nocanary=canary b,unanswered=silent b",
		"and before the last attempt":             "right a b c,nocanary right,nocanary=canary",
		"the proven waits for no stranger's loss": "right a,abroad,lost b,abroad,lost c,abroad,lost RESTART right",
		"but for its own":                         "right a b right,lost RESTART right=paused+30m",
		"pauses grow":                             "right,lost right=paused+3s 3s right,lost right=paused+1m",
		"the last attempt waits out a fault":      "a b c,lost right=paused+30m 30m right",
		"a success ends the fault":                "a,lost b,lost right RESTART right,nocanary",
		"a lost attempt outlives a success":       "a,lost b,lost 4m right c d=held+30m",
		"until it cannot be checked any more":     "a,lost b,lost 5m right c d e",
		"a dead sender's attempt is lost":         "a,sent CRASH 7s a=paused+2s",

		"processes go side by side after a success": "right right,sent right,apart,sent right,third=wait",
		"but one process does not":                  "right right,sent right=wait",
		"nor any after 10 s":                        "right 10s right,sent right,apart=wait",
		"nor another password":                      "right a,sent a,apart=wait",

		"follow-ups need a proof":               "right a,follow=prove",
		"and another after a 401":               "right right,follow,401 right,follow=prove right right,follow",
		"and leave it the last attempt":         "right a b c right,follow=prove",
		"they go side by side, up to the share": "right right,follow,sent right,follow,sent right,follow=wait",
		"but not beside a proof":                "right right,sent right,follow=wait",
		"a proof is the last resort":            "right,follow,401 right,follow,401 right,follow=prove right",
		"also with one attempt left":            "right,follow a b right,follow,401 right,follow=prove right",
		"a stale one leaves the last attempt":   "b c a,follow a,follow=prove a=held",
		"a cloud that comes to need the factor": "right right,401 right,follow=prove right,follow,release right,follow,401 right,follow",

		"guesses are limited by group":     "right a,abroad b,abroad c,abroad d,abroad=held e,abroad=held right,abroad=guesses+30m right",
		"the store's owner makes none":     "a,owner b,owner c,owner d,owner e,owner=held f,owner=held g=held",
		"and is not stopped by them":       "a b c d e=held f,owner=held",
		"and end after D":                  "a b c d e=held f=guesses+30m 30m f=held",
		"a success clears them":            "a right b right c right d right e right f right",
		"a counted guess is not refused":   "a b c d e=held e=held",
		"a release goes despite holds":     "a a,release right,lost right,release,loopback",
		"but one at a time":                "a,sent right,release=wait",
		"and asks before it may lock":      "a b c d e=held right,release,loopback=unconfirmed right,yes,loopback right",
		"a stranger cannot take the last":  "right a b c right,yes,abroad=unknown right,release",
		"a confirmed success ends losses":  "a,lost b,lost c,lost d,release,loopback,lost right,yes,loopback RESTART right",
		"but only if they fill the budget": "a,lost right,yes,loopback b c d=held+30m",
	} {
		t.Run(name, func(t *testing.T) { play(t, newWorld(5), script) })
	}
}

func TestEachRuleOfSeveralURLs(t *testing.T) {
	for name, script := range map[string]string{
		"they share the budget":                   "a b THERE c d e=held HERE e=held",
		"but no refusal":                          "a THERE a a=refuse+30m",
		"a success restarts its own count":        "a b c 1s THERE right 1s HERE d e=held",
		"and frees the attempts that it made":     "THERE a b c right HERE d e f",
		"the last attempt is kept for the proven": "right 1s THERE a b c d=held HERE right",
		"as its own URL counts":                   "THERE right 1s a b 1s HERE right 1s c d,abroad=held THERE right",
		"unless the password has changed since":   "THERE right 1s HERE right 1s RESET right a b new,abroad",
		"or the operator has freed it":            "right 1s THERE a b c d=held RELEASE d",
		"until it is proven again":                "right 1s a THERE RELEASE 1s HERE right 1s THERE b c d e=held",
		"an attempt in flight is awaited":         "a b c,sent THERE d=wait",
		"a loss calls for a canary":               "a,lost THERE b,nocanary=canary 1s right right,nocanary",
		"and counts until it cannot be checked":   "a,lost b,lost 4m THERE right c d=held+30m 2m right d e",
		"a namesake's attempts do not count":      "THERE right 1s HERE a,byid b,byid c,byid d,byid THERE e",
		"the operator can vouch for them":         "a b c d 1s THERE e=held ZERO 1s e HERE f=held",
		"but not for later ones":                  "a 1s THERE ZERO 1s HERE b c d THERE e f=held",
		"nor with a clock that was ahead":         "a 24h THERE ZERO -23h HERE b c d THERE e=held",
		"a success with such a clock clears none": "24h right -24h THERE a b c HERE d=held+30m",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(5)
			w.records = make([]Record, 2)
			play(t, w, script)
		})
	}
}

func TestADirectoryForgetsOnlyWhenEveryURLIsQuiet(t *testing.T) {
	w := newWorld(5)
	w.records, w.policy.ForgetAfter = make([]Record, 2), 10*time.Minute
	play(t, w, "a b c 9m THERE d 9m HERE e=held 1m e f")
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
		if n := len(w.record().Attempts); n > maxStrangerGuesses+round+1 {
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
		w.record().Settle(Try{ID: fmt.Sprint(i), Spelling: keystone.Spelling{Name: "bob", DomainName: fmt.Sprint(i)}}, Refused, w.now)
	}
	if len(w.record().Attempts) != maxObserved {
		t.Errorf("the record has %d attempts", len(w.record().Attempts))
	}
}

func TestCarryKeepsWhatASuccessDidNotClear(t *testing.T) {
	w, sent := newWorld(5), epoch.Add(time.Second)
	w.wait(time.Minute)
	play(t, w, "right")
	id := keystone.Spelling{ID: bob.ID}
	w.record().Carry([]Attempt{
		{ID: "before", Spelling: id, At: epoch, Ended: epoch},
		{ID: "after", Spelling: id, At: sent.Add(time.Second), Ended: sent.Add(time.Second)},
		{ID: "in flight", Spelling: id, AliveUntil: w.now},
	}, sent, w.now)
	if spent := w.record().spent(byName); len(spent) != 2 {
		t.Errorf("spent: %+v", spent)
	}
}

func TestAResetClearsNoFailureThatCameAfterItWasSent(t *testing.T) {
	w := newWorld(5)
	play(t, w, "a 2s b 1s")
	w.record().Restart(bob, w.record().StampAt(epoch.Add(time.Second), w.now), w.now)
	if spent := w.record().spent(byName); len(spent) != 1 {
		t.Errorf("spent: %+v", spent)
	}

	w = newWorld(5)
	w.records = make([]Record, 2)
	play(t, w, "THERE a 2s b 1s HERE")
	w.record().Restart(bob, w.record().StampAt(epoch.Add(time.Second), w.now), w.now)
	play(t, w, "c d e f=held")
}

func TestZeroValuesFailClosed(t *testing.T) {
	var outcome Outcome
	if !(Decision{}).Holds(Unavailable) || outcome != Lost {
		t.Errorf("the zero decision is %s, and the zero outcome %d", describe(Decision{}, epoch), outcome)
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
	for status, want := range map[int]Canary{200: CanaryUnanswered, 302: CanaryAnswered, 401: CanaryAnswered, 403: CanaryAnswered, 429: CanaryUnanswered, 503: CanaryUnanswered} {
		if JudgeCanary(&keystone.Answer{Status: status}) != want {
			t.Errorf("a canary that gets %d is misjudged", status)
		}
	}
}
