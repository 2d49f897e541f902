package proxy

import (
	"net/http"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/limit"
)

// wantWait checks how long reads waited, and for what.
func (r *mergeRig) wantWait(reason string, waited time.Duration, clients ...*reader) {
	r.Helper()
	r.wantDirect(clients...)
	for _, c := range clients {
		if trace := c.d.Trace; trace.WaitReason() != reason || trace.Waited() != waited {
			r.Fatalf("%s waited %s for %q, want %s for %q", c.req.URL, trace.Waited(), trace.WaitReason(), waited, reason)
		}
	}
}

func TestReadsThatWaitForASlotAreMerged(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.limits.configure(config.Limits{InFlight: 1})
		clients := r.startPorts(0, 10)
		r.wantWait(apierror.ReasonInFlight, latency, clients[1:]...)
		r.wantCalls(1, 1)
	})
}

func TestReadsPastTheCapWaitForACallToEndAndGoTogether(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.withoutRate()
		clients := r.startPorts(0, 60)
		other := r.start(portURL(0), withHeader("X-Auth-Token", "another"))
		r.wantWait("", 0, append(clients[:12:12], other)...)
		r.wantWait(limit.ReasonMerging, latency, clients[12:]...)
		r.wantCalls(13, 1)
		if last := clients[59].d.Trace; !last.Listable.Load() || last.InCloud.Total() != latency {
			r.Errorf("the last read spent %s in the cloud, and Listable is %t", last.InCloud.Total(), last.Listable.Load())
		}
	})
}

func TestCallsLeaveApartWhileReadsCrowdAndNoLonger(t *testing.T) {
	const gap = 40 * time.Millisecond
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.withoutRate()
		r.wantDirect(r.startPorts(0, 20)...)
		for range 50 {
			r.takeCalls()
			clients := r.startPorts(0, 10)
			r.wantWait("", 0, clients[0])
			r.wantWait(limit.ReasonMerging, gap, clients[1:]...)
			r.wantCalls(1, 1)
		}
		for range time.Second / latency {
			r.wantDirect(r.start(portURL(0)))
		}
		r.wantWait("", 0, r.startPorts(0, 10)...)
	})
}

func TestTheCapEndsAfterASecond(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.withoutRate()
		r.latency = func(*http.Request) time.Duration { return time.Minute }
		r.wantWait(limit.ReasonMerging, time.Second, r.startPorts(0, 60)[12:]...)
		r.wantCalls(12, 1)
	})
}

func TestTheCapRefusesNothing(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.limits.configure(config.Limits{})
		r.wantWait("", 0, r.startPorts(0, 60, withWait(0))...)

		t.Log("nor when more would wait than there is room for")
		var clients []*reader
		for range 4 {
			clients = append(clients, r.startPorts(0, 280)...)
		}
		r.wantDirect(clients...)
	})
}

func TestThereIsNoCapWithoutLists(t *testing.T) {
	for name, prepare := range map[string]func(*mergeRig){
		"lists fail":     func(r *mergeRig) { r.failLists(http.StatusOK, "") },
		"nothing exists": func(r *mergeRig) { clear(r.ports) },
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				prepare(r)
				r.wantDirect(r.startPorts(0, 4)...)
				r.withoutRate()
				r.wantWait("", 0, r.startPorts(0, 60)...)
			})
		})
	}
}

func TestMergingCanBeTurnedOff(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.pacedCloud = chainBefore(r.T, r.answer, func(c *config.Config) { c.Limits.Merge, c.Limits.Burst = false, 1 })
		clients := r.startPorts(0, 20)
		r.wantDirect(clients...)
		r.wantCalls(20, 0)
		if clients[19].d.Trace.Listable.Load() {
			r.Error("a read counts as listable")
		}
	})
}
