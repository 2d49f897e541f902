package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
)

func TestWaitingReadsByIDGoAsOneList(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		clients := r.startPorts(0, 10)
		r.wantDirect(clients...)
		r.wantCalls(1, 1) // the single read is the sample
		r.wantSaved(8, clients)

		clients = r.startPorts(10, 20)
		r.wantDirect(clients...)
		r.wantCalls(0, 1)
		r.wantSaved(9, clients)
		if took := clients[9].took; took > turn+latency {
			r.Errorf("the last read took %s, want one turn", took)
		}
	})
}

func TestAListHasAtMostAHundredIDs(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.wantDirect(r.start(portURL(299))) // a sample, which the first list must also ask for
		r.wantDirect(r.startPorts(0, 250)...)
		for _, call := range r.calls {
			if ids := len(call.URL.Query()["id"]); ids > 100 {
				r.Errorf("a list has %d ids", ids)
			}
		}
		r.wantCalls(1, 3)
	})
}

func TestIdenticalReadsAreSentOnce(t *testing.T) {
	for name, url := range map[string]string{"a document": portURL(1) + "?fields=id", "a read by id": portURL(1), "a 404": portURL(999)} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				var clients []*reader
				for n := range 5 {
					clients = append(clients, r.start(url, withHeader("X-Openstack-Request-Id", portID(n))))
				}
				r.wantDirect(clients...)
				r.wantCalls(1, 0)
				r.wantSaved(4, clients)
				clients[0].header.Set("Content-Type", "changed")
				if clients[1].header.Get("Content-Type") != "application/json" {
					r.Error("the clients share one header")
				}
			})
		})
	}
}

func TestAFloodOfOneReadIsAnsweredInSmallCalls(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		var clients []*reader
		for range 40 {
			clients = append(clients, r.start(portURL(1)+"?fields=id"))
		}
		r.wantDirect(clients...)
		r.wantCalls(3, 0)
	})
}

func TestWhatDoesNotWaitIsNotMerged(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.withoutRate()
		clients := append(r.startPorts(0, 5), r.startPorts(0, 5)...)
		r.wantDirect(clients...)
		r.wantCalls(10, 0)
		if clients[0].took != latency {
			r.Errorf("a read took %s, want %s", clients[0].took, latency)
		}
	})
}

func TestReadsThatDifferAreKeptApart(t *testing.T) {
	for name, differ := range map[string]func(*reader){
		"token":        withHeader("X-Auth-Token", "other"),
		"microversion": withHeader("Openstack-Api-Version", "network 2.1"),
		"any header":   withHeader("X-Vendor", "1"),
		"query":        func(c *reader) { c.req.URL.RawQuery = "fields=id" },
		"host":         func(c *reader) { c.req.URL.Host = "other.test" },
		"prefix":       func(c *reader) { c.req.URL.Path = "/other" + c.req.URL.Path },
		"address":      func(c *reader) { c.d.Address = "192.0.2.1" },
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.passCheck()
				r.wantDirect(r.start(portURL(1)), r.start(portURL(1), differ))
				r.wantCalls(2, 0)
			})
		})
	}
}

func TestSomeRequestsAreNeverMerged(t *testing.T) {
	for name, edit := range map[string]func(*reader){
		"a write":        func(c *reader) { c.req.Method, c.d.Method = http.MethodDelete, http.MethodDelete },
		"a body":         func(c *reader) { c.req.Body = io.NopCloser(strings.NewReader("{}")) },
		"a range":        withHeader("Range", "bytes=0-9"),
		"no valid token": func(c *reader) { c.d.Identity = new(keystone.Identity) },
		"an object":      func(c *reader) { c.d.Route.Endpoint.Type = catalog.ObjectStore },
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.wantDirect(r.start(portURL(1), edit), r.start(portURL(1), edit))
				r.wantCalls(2, 0)
			})
		})
	}
}

func TestSomeReadsAreNeverListed(t *testing.T) {
	replace := func(old, with string) func(*reader) {
		return func(c *reader) { c.req.URL.Path = strings.Replace(c.req.URL.Path, old, with, 1) }
	}
	for name, edit := range map[string]func(*reader){
		"networks":        replace("ports", "networks"),
		"a name":          replace("00000000-", "name-"),
		"a query":         func(c *reader) { c.req.URL.RawQuery = "fields=id" },
		"a condition":     withHeader("If-None-Match", "x"),
		"another service": func(c *reader) { c.d.Route.Endpoint.Type = "baremetal" },
		"no project":      func(c *reader) { c.d.Identity.Project.ID = "" },
		"access rules":    func(c *reader) { c.d.Identity.HasAccessRules = true },
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.wantDirect(r.startPorts(0, 5, edit)...)
				r.wantCalls(5, 0)
			})
		})
	}
}

func TestAReadDoesNotJoinACallThatHasLeft(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		first := r.start(portURL(1))
		time.Sleep(turn + latency/2)
		r.change(1, func(p *fakePort) { p.revision++ })
		r.wantDirect(r.start(portURL(1)))
		r.wantStatus(http.StatusOK, first)
		r.wantCalls(2, 0)
	})
}

func TestAnswersThatAreNotSmallJSONAreFetchedByEach(t *testing.T) {
	for name, answer := range map[string]struct{ contentType, body string }{
		"large": {"application/json", `"` + strings.Repeat("x", buffer.Size) + `"`},
		"text":  {"text/plain", "console output"},
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
					w.Header().Set("Content-Type", answer.contentType)
					_, _ = io.WriteString(w, answer.body)
					return true
				}
				clients := []*reader{r.start(portURL(1)), r.start(portURL(1)), r.start(portURL(1))}
				r.wantDirect(clients...)
				r.wantCalls(3, 0)
				r.wantSaved(0, clients)
			})
		})
	}
}

func TestAClientThatHangsUpTakesNoOtherAnswer(t *testing.T) {
	for name, test := range map[string]struct {
		who, lists int
		when       time.Duration
	}{
		"the oldest, waiting": {0, 1, turn / 2}, "another, waiting": {1, 1, turn / 2}, "another, sent": {1, 1, turn - latency/2},
		"the oldest, whose call it is": {0, 2, turn - latency/2},
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.passCheck()
				clients := r.startPorts(0, 4)
				time.Sleep(test.when)
				gone := clients[test.who]
				gone.hangUp()
				r.wantDirect(clients[1-test.who], clients[2], clients[3])
				<-gone.done
				if !errors.Is(gone.err, context.Canceled) || clients[3].took != time.Duration(test.lists)*turn {
					r.Errorf("it got %v, and the last read took %s", gone.err, clients[3].took)
				}
				r.wantCalls(0, test.lists)
				r.wantSaved(2, clients)
			})
		})
	}
}

func TestACallEndsWithItsLastClient(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		clients := r.startPorts(0, 3)
		for _, c := range clients {
			c.hangUp()
		}
		for _, c := range clients {
			<-c.done
			if c.took != 0 {
				r.Errorf("a read went on for %s", c.took)
			}
		}
		r.wantCalls(0, 0)
	})
}

func withWait(wait time.Duration) func(*reader) {
	return func(c *reader) { c.d.Deadline = c.d.Arrived.Add(wait) }
}

func TestEachReadKeepsItsOwnDeadline(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		patient, hasty := r.start(portURL(0)), r.start(portURL(1), withWait(turn/4))
		r.wantDirect(patient)
		if hasty.err == nil || hasty.took > turn/4 {
			r.Errorf("got %v after %s, want a refusal by the deadline", hasty.err, hasty.took)
		}
	})
}

func TestAReadThatLosesItsTurnMayWaitAnew(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.remove(1)
		r.wantDirect(r.startPorts(0, 2, withWait(turn+latency))...)
	})
}

func TestAThrottledCallTakesNewcomersAlong(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		until := time.Now().Add(turn)
		r.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			if time.Now().Before(until) {
				w.Header().Set("Retry-After", "0.1")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return time.Now().Before(until)
		}
		early := r.startPorts(0, 3)
		time.Sleep(turn + latency)
		r.wantDirect(append(early, r.startPorts(3, 6)...)...)
		r.wantCalls(0, 2)
	})
}

// failLists answers every list with a status.
func (r *mergeRig) failLists(status int, retryAfter string) {
	r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
		if isList(req) {
			w.Header().Set("Content-Type", "text/html")
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(status)
		}
		return isList(req)
	}
}

func TestA429IsNotSharedWithAReadThatCanWaitItOut(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.failLists(http.StatusTooManyRequests, "2")
		leader, later := r.start(portURL(0), withWait(time.Second)), r.start(portURL(1))
		r.wantStatus(http.StatusTooManyRequests, leader)
		r.wantDirect(later)
	})
}
