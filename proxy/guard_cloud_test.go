package proxy_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/proxy"
)

func private(o *proxy.Options) { o.Config.Private = true }

func TestACommandWithNoThresholdUsesTheStoredOne(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{Threshold: 3}, nil)
	earlier := cloud.run(cloud.public)
	cloud.run(cloud.public, givenThreshold(3)).expect("a=401 b=401 c=429")

	earlier.expectSaying("c=429", "Attempts spent: 2 of 2, at a lockout threshold of 3.")
	cloud.run(cloud.public, givenThreshold(10)).expect("c=429")
	release := cloud.run(cloud.public, private)
	release.with(auth.ReleaseHeader, auth.ReleaseAsk).expect("c=428")
	cloud.wantFailures(2)
	release.with(auth.ReleaseHeader, auth.ReleaseConfirm).expect("right=201")
	earlier.expect("right=201")
}

func TestDoctorAndReleaseUseTheirThresholdButStoreNone(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{}, nil)
	cloud.run(cloud.public, private, givenThreshold(3)).expect("a=401 b=401 c=429")
	cloud.run(cloud.public).expectSaying("c=401 c=401", "already refused", "Attempts spent: 3 of 4, at an assumed lockout threshold of 5.")
}

func TestOneKeystoneUnderTwoURLsHasOneBudget(t *testing.T) {
	for _, threshold := range []int{3, 5, 10} {
		t.Run(fmt.Sprint(threshold), func(t *testing.T) {
			cloud := newGuardedCloud(t, fakecloud.Options{Threshold: threshold}, nil)
			cloud.AddUser(fakecloud.User{Name: "ann", Password: "right"})
			// The internal URL never sees a catalog, and is given no threshold that is lower.
			public, internal := cloud.run(cloud.public, givenThreshold(threshold)), cloud.run(cloud.internal, givenThreshold(10))
			public.expect("right=201")
			var typos sync.WaitGroup
			for i := range threshold - 1 {
				typos.Go(func() { public.login(fmt.Sprint("typo", i)) })
				typos.Go(func() { internal.login(fmt.Sprint("typo", i)) })
			}
			typos.Wait()
			cloud.wantFailures(threshold - 2)
			internal.as("ann").expect("right=201")
			public.expect("right=201")
			internal.with(auth.ReleaseHeader, auth.ReleaseAsk).expect("right=201")
			internal.expect("right=201")
		})
	}
}

func TestAHostsCaseAndTrailingDotMakeNoOtherCloud(t *testing.T) {
	cloud := newGuardedCloud(t, fakecloud.Options{}, nil)
	cloud.run(cloud.internal).expect("a=401 b=401 c=401 d=401")
	dotted := cloud.run(strings.Replace(cloud.internal, "localhost", "LocalHost.", 1))
	dotted.expectSaying("a=401", "already refused")
	dotted.expect("e=429")
	cloud.wantFailures(4)
}
