package proxy

import (
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/buffer"
)

func TestACloudWhoseListsDifferIsLeftUnmerged(t *testing.T) {
	replace := func(old, with string) func(*mergeRig, http.ResponseWriter, []string) {
		return func(r *mergeRig, w http.ResponseWriter, ids []string) {
			writeList(w, []string{strings.ReplaceAll(strings.Join(r.objects("token", ids...), ","), old, with)}, "")
		}
	}
	for name, cloud := range map[string]struct {
		lists int // that it takes to notice
		list  func(r *mergeRig, w http.ResponseWriter, ids []string)
	}{
		"ignores the filter": {1, func(r *mergeRig, w http.ResponseWriter, ids []string) {
			writeList(w, r.objects("token", append(ids, portID(299))...), "")
		}},
		"pages": {1, func(r *mergeRig, w http.ResponseWriter, ids []string) {
			writeList(w, r.objects("token", ids[len(ids)-1:]...), `, "ports_links": [{"rel": "next", "href": "x"}]`)
		}},
		"heeds one id only": {1, func(r *mergeRig, w http.ResponseWriter, ids []string) {
			writeList(w, r.objects("token", ids[len(ids)-1]), "")
		}},
		"lists fewer fields":   {1, replace(`"mtu": 1.50e3, `, "")},
		"lists more fields":    {1, replace(`"mtu"`, `"more": 1, "mtu"`)},
		"lists another value":  {1, replace("1.50e3", "9000")},
		"lists no JSON":        {1, replace("}", "")},
		"lists no projects":    {3, replace("project_id", "owner")},
		"lists nothing":        {3, func(_ *mergeRig, w http.ResponseWriter, _ []string) { writeList(w, nil, "") }},
		"lists far too much":   {3, replace("caf", strings.Repeat("x", 2*buffer.Size))},
		"forbids lists":        {3, func(_ *mergeRig, w http.ResponseWriter, _ []string) { w.WriteHeader(http.StatusForbidden) }},
		"fails on every list":  {3, func(_ *mergeRig, w http.ResponseWriter, _ []string) { w.WriteHeader(http.StatusInternalServerError) }},
		"names the list oddly": {1, func(_ *mergeRig, w http.ResponseWriter, _ []string) { _, _ = io.WriteString(w, `{"items": []}`) }},
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
					if isList(req) {
						cloud.list(r, w, req.URL.Query()["id"])
					}
					return isList(req)
				}
				for range 6 {
					r.wantDirect(r.startPorts(0, 8)...)
				}
				r.wantCalls(6*8, cloud.lists)

				r.intercept = nil
				r.wantDirect(r.startPorts(0, 8, withHeader("X-Auth-Token", "another"))...)
				r.wantCalls(1, 1)
				time.Sleep(10 * time.Minute)
				r.emptyBucket()
				r.passCheck()
			})
		})
	}
}

func TestALinkToAPreviousPageIsNoPaging(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
			if isList(req) {
				writeList(w, r.objects("token", req.URL.Query()["id"]...), `, "ports_links": [{"rel": "previous", "href": "x"}]`)
			}
			return isList(req)
		}
		r.remove(3)
		r.wantDirect(r.startPorts(0, 8)...)
		r.wantCalls(2, 1)
	})
}

func TestAMissingObjectGetsTheCloudsOwnAnswer(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.remove(0)
		r.remove(3)
		for range 6 {
			clients := r.startPorts(0, 8)
			r.wantDirect(clients...)
			r.wantCalls(2, 1)
			r.wantSaved(5, clients)
		}
	})
}

func TestAListWithAnotherProjectsObjectIsNotUsed(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.change(2, func(p *fakePort) { p.project = "another" })
		r.wantDirect(r.startPorts(0, 4)...)
		r.wantCalls(4, 1)
		r.wantDirect(r.startPorts(4, 8)...)
		r.wantCalls(0, 1)
	})
}

func TestNoListIsSentBeforeTheProjectHasShownAnObject(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.wantDirect(r.startPorts(0, 8, func(c *reader) { c.d.Identity.Project.ID = "an-administrators" })...)
		r.wantCalls(8, 0)
	})
}

func TestSingleReadsWithAnETagAreNotListed(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
			w.Header().Set("Etag", req.URL.Path)
			return false
		}
		r.wantDirect(r.startPorts(0, 8)...)
		r.wantCalls(8, 0)
	})
}

func TestASampleThatChangesIsTakenAgain(t *testing.T) {
	for name, change := range map[string]func(*mergeRig){
		"updated": func(r *mergeRig) { r.change(299, func(p *fakePort) { p.revision++ }) },
		"deleted": func(r *mergeRig) { r.remove(299) },
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.wantDirect(r.start(portURL(299)))
				change(r)
				r.wantDirect(r.startPorts(0, 8)...)
				r.wantCalls(2, 2)
			})
		})
	}
}
func TestObjectsThatDifferInAListAreReadSingly(t *testing.T) {
	for more, singles := range map[string]int{
		`"trunk_details": {"sub_ports": [{}]}, `:                      1,
		`"extra_dhcp_opts": [{}, {}], `:                               1,
		`"port_forwardings": [{}, {}], `:                              1,
		`"security_group_rules": [{"belongs_to_default_sg": null}], `: 1,
		`"extra_dhcp_opts": [{}], "port_forwardings": [{}], `:         0,
		`"security_group_rules": [{}, {}], "trunk_details": null, `:   0,
	} {
		withMerging(t, func(r *mergeRig) {
			r.passCheck()
			r.change(2, func(p *fakePort) { p.more = more })
			for range 5 {
				r.wantDirect(r.startPorts(0, 4)...)
				r.wantCalls(singles, 1)
			}
		})
	}
}

func TestListsEndIfEveryObjectDiffersInThem(t *testing.T) {
	for checked, lists := range map[bool]int{false: 0, true: 3} {
		withMerging(t, func(r *mergeRig) {
			if checked {
				r.passCheck()
			}
			for n := range 4 {
				r.change(n, func(p *fakePort) { p.more = `"trunk_details": {}, ` })
			}
			for range 5 {
				r.wantDirect(r.startPorts(0, 4)...)
			}
			r.wantCalls(20, lists)
		})
	}
}

func idsOf(req *http.Request) []string {
	if isList(req) {
		return req.URL.Query()["id"]
	}
	return []string{path.Base(req.URL.Path)}
}

func TestAListsFailureIsNeitherSharedNorRepeated(t *testing.T) {
	longerThan := func(most int) func([]string) bool { return func(ids []string) bool { return len(ids) > most } }
	for name, c := range map[string]struct {
		fails  func(ids []string) bool
		status int
		after  time.Duration
		// most bounds the calls for 100 reads.
		most int
	}{
		"one object gives 500":    {func(ids []string) bool { return slices.Contains(ids, portID(0)) }, 500, latency, 30},
		"the gateway's timeout":   {longerThan(20), 504, time.Minute, 15},
		"a timeout of every list": {longerThan(1), 504, time.Minute, 110},
		"uWSGI's buffer":          {longerThan(44), 502, latency, 15},
		"a reset":                 {longerThan(44), statusUnreachable, latency, 15},
		"a URL too long":          {longerThan(44), 414, latency, 15},
	} {
		t.Run(name, func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.passCheck()
				r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
					if c.fails(idsOf(req)) {
						w.WriteHeader(c.status)
					}
					return c.fails(idsOf(req))
				}
				r.latency = func(req *http.Request) time.Duration {
					if c.fails(idsOf(req)) {
						return c.after
					}
					return latency
				}
				r.wantDirect(r.startPorts(0, 100)...)
				sent := map[string]bool{}
				for _, call := range r.calls {
					if sent[call.URL.String()] {
						r.Errorf("%s was sent again", call.URL)
					}
					sent[call.URL.String()] = true
				}
				if len(sent) > c.most {
					r.Errorf("%d calls, want %d at most", len(sent), c.most)
				}
			})
		})
	}
}

func TestASizeThatFailedIsAvoidedForAWhile(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		longest := func() (ids int) {
			r.wantDirect(r.startPorts(0, 60)...)
			for _, call := range r.calls {
				ids = max(ids, len(idsOf(call)))
			}
			r.takeCalls()
			return ids
		}
		r.passCheck()
		r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
			if len(idsOf(req)) > 44 {
				w.WriteHeader(http.StatusBadGateway)
			}
			return len(idsOf(req)) > 44
		}
		first, second := longest(), longest()
		time.Sleep(10 * time.Minute)
		r.emptyBucket()
		if later := longest(); first != 60 || second != 30 || later != 60 {
			r.Errorf("the longest lists had %d, %d and %d ids", first, second, later)
		}
	})
}

func TestAListsLongDelayIsSharedByItsReads(t *testing.T) {
	withMerging(t, func(r *mergeRig) {
		r.passCheck()
		r.failLists(http.StatusTooManyRequests, "3600")
		clients := r.startPorts(0, 5)
		r.wantStatus(http.StatusTooManyRequests, clients[0])
		for _, c := range clients[1:] {
			<-c.done
			if refusal, ok := errors.AsType[*apierror.Error](c.err); !ok || refusal.Status != http.StatusTooManyRequests || refusal.RetryAfter < 3599*time.Second {
				r.Errorf("got %d, %v", c.status, c.err)
			}
		}
		r.wantCalls(0, 1)
	})
}
