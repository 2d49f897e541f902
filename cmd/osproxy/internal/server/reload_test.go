package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func (r *rig) reload(settings string) error {
	r.write("config.yaml", settings)
	cfg, err := r.load()
	check(r.t, err)
	return r.Reload(cfg)
}

// flood sends requests from several goroutines until stop is called. Each must get 200.
func flood(t *testing.T, request func() answer) (sent *atomic.Int64, stop func()) {
	sent = new(atomic.Int64)
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for ctx.Err() == nil {
				if got := request(); got.status != http.StatusOK {
					t.Errorf("status %d under load: %s", got.status, got.body)
				}
				sent.Add(1)
			}
		})
	}
	stop = func() { cancel(); group.Wait() }
	t.Cleanup(stop)
	return sent, stop
}

func awaitMore(t *testing.T, sent *atomic.Int64, more int64) {
	t.Helper()
	goal := sent.Load() + more
	eventually(t, "more requests", func() bool { return sent.Load() >= goal })
}

func TestReloadUnderLoadKeepsBucketsAndTheGuard(t *testing.T) {
	t.Parallel()
	const settings = "limits: {rate: %d/s, max_wait: 0, rules: [{match: {user: slow@Default, service: network}, rate: 1/h, burst: 2}]}"
	r := start(t, startCloud(t), fmt.Sprintf(settings, 100_000))
	busy, network := r.newUser("busy", "network")
	slow, _ := r.newUser("slow", "network")
	stale := r.cloud.AddUser(fakecloud.User{Name: "stale", Password: "right"})
	networks := network + "/v2.0/networks"
	r.expect(r.get(networks, slow), http.StatusOK)
	r.expect(r.get(networks, slow), http.StatusOK)

	sent, stop := flood(t, func() answer { return r.get(networks, busy) })
	for i := range 10 {
		r.expect(r.get(networks, slow), http.StatusTooManyRequests)
		r.expect(r.login("stale", "wrong"), http.StatusUnauthorized)
		r.write("cloud.pem", fmt.Sprintf("# edit %d\n%s", i/2, r.cloud.CAPEM))
		check(t, r.reload(fmt.Sprintf(settings, 100_001+i)))
		awaitMore(t, sent, 10)
	}
	stop()
	if failures := r.cloud.Failures(stale); failures != 1 {
		t.Errorf("Keystone saw the wrong password %d times", failures)
	}

	check(t, r.reload("log: {format: json, level: warn}"))
	r.expect(r.get(networks, slow), http.StatusOK)
	if !r.hasMetric(`osproxy_limit_requests_per_second{rule="default"} 50`+"\n") || !r.hasMetric(`osproxy_reloads_total{result="success",what="config"} 11`) {
		t.Errorf("the default rate is not back after 11 reloads:\n%s", r.get(r.AdminURL()+"/metrics", "").body)
	}
	if log := r.logged(); !strings.Contains(log, `restart" keys=log.format`) || strings.Count(log, "config reloaded") != 10 {
		t.Errorf("want log.format named and log.level applied:\n%s", log)
	}
}

func TestReloadAppliesTheUpstreamCA(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "")
	r.write("cloud.pem", "not a certificate")
	if err := r.reload("limits: {burst: 7}"); err == nil {
		t.Error("a bad CA file was accepted")
	}
	r.expect(r.get(r.AuthURL(), ""), http.StatusOK)
	if !r.hasMetric(`osproxy_limit_burst_requests{rule="default"} 100`) || !r.hasMetric(`osproxy_reloads_total{result="failure",what="config"} 1`) {
		t.Error("the failed reload changed something, or was not counted")
	}

	other := startCloud(t)
	r.write("cloud.pem", string(other.CAPEM))
	check(t, r.reload(""))
	r.expect(r.get(r.AuthURL(), ""), http.StatusBadGateway)
	if bundle, _ := os.ReadFile(r.BundleFile()); !strings.Contains(string(bundle), string(other.CAPEM)) {
		t.Error("the bundle lacks the new CA")
	}
	r.write("cloud.pem", string(r.cloud.CAPEM))
	check(t, r.reload(""))
	r.expect(r.get(r.AuthURL(), ""), http.StatusOK)
}

func TestWatchAppliesEachSettledChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caFile := t.TempDir() + "/ca.pem"
		var burst atomic.Int64 // Zero is a bad file.
		burst.Store(1)
		load := func() (*config.Config, error) {
			if burst.Load() == 0 {
				return nil, errors.New("bad")
			}
			return &config.Config{Limits: config.Limits{Burst: int(burst.Load())}, Upstream: config.Upstream{CAFile: caFile}}, nil
		}
		applied, signals := make(chan string, 100), make(chan os.Signal)
		go watch(t.Context(), read(load), load, signals, func(r reading) {
			if r.err != nil {
				applied <- r.err.Error()
			} else {
				applied <- fmt.Sprint(r.config.Limits.Burst)
			}
		})
		expect := func(when string, polls int, want ...string) {
			t.Helper()
			time.Sleep(time.Duration(polls) * pollInterval)
			synctest.Wait()
			var got []string
			for len(applied) > 0 {
				got = append(got, <-applied)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: applied %q, want %q", when, got, want)
			}
		}

		expect("with no change", 60)
		burst.Store(2)
		expect("half written", 1)
		burst.Store(3)
		expect("written", 2, "3")
		burst.Store(0)
		expect("broken", 60, "bad")
		burst.Store(3)
		expect("mended", 60, "3")
		check(t, os.WriteFile(caFile, []byte("new"), 0o600))
		expect("with a new CA", 60, "3")
		burst.Store(4)
		signals <- syscall.SIGHUP
		expect("on a signal", 0, "4")
		expect("after the signal", 60)
	})
}
