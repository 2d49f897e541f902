package proxy_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/proxy"
)

const stranger = "203.0.113.9"

func TestAStrangersLostAnswersDoNotHoldTheProvenPassword(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{}, likeKeystone)
	gateway := cloud.run(cloud.public)
	gateway.expect("right=201")
	gateway.from(stranger).expect("a\x00=502 b\x00=502 c\x00=502 d\x00=429")
	cloud.run(cloud.public).expect("right=201 right=201") // which has no witness
}

func TestNobodySharesAStrangersCanary(t *testing.T) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	cloud := newGuardedCloud(t, fakecloud.Options{}, func(w http.ResponseWriter, r *http.Request, body string) bool {
		if isCanary(body) && len(r.Header) > 100 {
			close(arrived)
			<-proceed
		}
		return likeKeystone(w, r, body)
	})
	gateway := cloud.run(cloud.public)
	gateway.from(stranger).expect("a\x00=502") // so that bob needs a canary too
	nobody := gateway.from(stranger).as("nobody")
	for i := range 150 {
		nobody = nobody.with(fmt.Sprint("X-", i), "x")
	}
	nobody.expect("a=502")
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		nobody.expectSaying("b=503", "not answering")
	}()
	select {
	case <-arrived:
	case <-answered:
		t.Fatal("no canary was sent")
	}
	giveUp := time.AfterFunc(time.Minute, func() { close(proceed) })
	gateway.expect("right=201")
	if giveUp.Stop() {
		close(proceed)
	}
	<-answered
}

func TestEachAddressThatSharesAProofBecomesKnown(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{PasswordDelay: 300 * time.Millisecond}, nil)
	gateway := cloud.run(cloud.public)
	fromEachAddress := func() {
		var logins sync.WaitGroup
		for i := range 4 {
			logins.Go(func() { gateway.from(fmt.Sprint("10.0.1.", i)).expect("right=201") })
		}
		logins.Wait()
	}
	fromEachAddress()
	gateway.from(stranger).expectSaying("a=401 b=401 c=401 d=429 e=429 right=429", "too many different passwords")
	fromEachAddress()
}

func TestALostAnswerPutsNobodyOnTheWitness(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{}, likeKeystone)
	gateway := cloud.run(cloud.public)
	gateway.expect("right=201")
	gateway.from(stranger).as("nobody").expect("a\x00=502")
	gateway.from(stranger).expect("a\x00=502")
	cloud.SetDirectoryPassword(cloud.bob, "new") // which leaves the witness valid
	gateway.expect("right=401 new=201")
}

func TestAHoldNamesADelayOnlyIfThatIsShort(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{}, nil)
	gateway := cloud.run(cloud.public)
	gateway.expect("right=201 a=401 b=401 c=401")
	for ends, client := range map[string]guardedClient{"Waiting helps": gateway, "Waiting does not help": gateway.from(stranger)} {
		client.expectSaying("d=429", ends, "`osproxy release`", "3 of 4")
		if delay := client.expect("d=429").Header().Values("Retry-After"); delay != nil {
			t.Errorf("%s, and Retry-After is %s", ends, delay)
		}
	}
	brief := cloud.run(cloud.public, func(o *proxy.Options) { o.Config.Lockout.Duration = time.Minute })
	if delay, _ := strconv.Atoi(brief.expect("d=429").Header().Get("Retry-After")); delay < 1 || delay > 60 {
		t.Errorf("a hold of a minute has Retry-After %d", delay)
	}
}

func TestProcessesSendTheProvenPasswordSideBySide(t *testing.T) {
	var passwords atomic.Int32
	second := make(chan struct{})
	cloud := newGuardedCloud(t, fakecloud.Options{}, func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if !hasPassword(body) {
			return false
		}
		switch passwords.Add(1) {
		case 2:
			select {
			case <-second:
			case <-time.After(20 * time.Second):
				w.WriteHeader(http.StatusBadGateway)
				return true
			}
		case 3:
			close(second)
		}
		return false
	})
	first, others := cloud.run(cloud.public), []guardedClient{cloud.run(cloud.public), cloud.run(cloud.public)}
	first.expect("right=201")
	var logins sync.WaitGroup
	for _, other := range others {
		logins.Go(func() { other.expect("right=201") })
	}
	logins.Wait()
}

func TestAThrottledPasswordIsSentEverMoreRarely(t *testing.T) {
	var passwords atomic.Int32
	cloud := newGuardedCloud(t, fakecloud.Options{}, func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		passwords.Add(1)
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	answer := cloud.run(cloud.public, func(o *proxy.Options) { o.Config.Limits.MaxWait = 6 * time.Second }).expect("right=429")
	// At once, and after pauses of 1 s and 2 s. A slow machine has time for one less.
	if sent := passwords.Load(); sent < 2 || sent > 3 || answer.Header().Get("Retry-After") == "" {
		t.Errorf("the password was sent %d times, and the answer has %v", sent, answer.Header())
	}
}

func TestTheLoginsOfTheStoresOwnerAreNotGuesses(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{}, nil)
	owner := cloud.run(cloud.public, func(o *proxy.Options) { o.ClientsAuthenticated = true })
	owner.expect("right=201 a=401 b=401 c=401 d=429 e=429 f=429 g=429 right=201")
	cloud.run(cloud.public).expect("h=401 i=401 j=401 k=429 l=429 right=429")
	owner.expect("right=201")
}

func TestTheDigestOfANameIsKeyedForEachStore(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{}, nil)
	logged := func(configure ...func(*proxy.Options)) string {
		gateway := cloud.run(cloud.public, configure...).as("hunter2")
		gateway.expect("bob=401")
		return regexp.MustCompile(`#[0-9a-f]{12}`).FindString(gateway.log.String())
	}
	first, again, elsewhere := logged(), logged(), logged(func(o *proxy.Options) { o.Config.StateDir = t.TempDir() })
	if !strings.HasPrefix(first, "#") || first != again || first == elsewhere || first == keystone.Mask("hunter2") {
		t.Errorf("one store logs %q and %q, and another %q", first, again, elsewhere)
	}
}
