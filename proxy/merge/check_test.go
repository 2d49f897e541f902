package merge

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestACloudWhoseListsDifferIsLeftUnmerged(t *testing.T) {
	replace := func(old, with string) func(*rig, http.ResponseWriter, []string) {
		return func(r *rig, w http.ResponseWriter, ids []string) {
			writeList(w, []string{strings.ReplaceAll(strings.Join(r.objects("token", ids...), ","), old, with)}, "")
		}
	}
	for name, cloud := range map[string]struct {
		lists int // that it takes to notice
		list  func(r *rig, w http.ResponseWriter, ids []string)
	}{
		"ignores the filter": {1, func(r *rig, w http.ResponseWriter, ids []string) {
			writeList(w, r.objects("token", append(ids, idOf(299))...), "")
		}},
		"pages": {1, func(r *rig, w http.ResponseWriter, ids []string) {
			writeList(w, r.objects("token", ids[len(ids)-2:]...), `, "ports_links": [{"rel": "next", "href": "x"}]`)
		}},
		"heeds one id only": {1, func(r *rig, w http.ResponseWriter, ids []string) {
			writeList(w, r.objects("token", ids[len(ids)-1]), "")
		}},
		"lists fewer fields":   {1, replace(`"mtu": 1.50e3, `, "")},
		"lists more fields":    {1, replace(`"mtu"`, `"more": 1, "mtu"`)},
		"lists another value":  {1, replace("1.50e3", "9000")},
		"lists no JSON":        {1, replace("}", "")},
		"lists no projects":    {3, replace("project_id", "owner")},
		"lists nothing":        {3, func(_ *rig, w http.ResponseWriter, _ []string) { writeList(w, nil, "") }},
		"lists far too much":   {3, replace("caf", strings.Repeat("x", 2*maxShared))},
		"forbids lists":        {3, func(_ *rig, w http.ResponseWriter, _ []string) { w.WriteHeader(http.StatusForbidden) }},
		"fails on every list":  {3, func(_ *rig, w http.ResponseWriter, _ []string) { w.WriteHeader(http.StatusInternalServerError) }},
		"names the list oddly": {1, func(_ *rig, w http.ResponseWriter, _ []string) { _, _ = io.WriteString(w, `{"items": []}`) }},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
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
				time.Sleep(checkLifetime)
				r.bucket.Allow()
				r.passCheck()
			})
		})
	}
}

func TestALinkToAPreviousPageIsNoPaging(t *testing.T) {
	run(t, func(r *rig) {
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
	run(t, func(r *rig) {
		r.passCheck()
		r.remove(0)
		r.remove(3)
		for range 2 * maxFailures {
			clients := r.startPorts(0, 8)
			r.wantDirect(clients...)
			r.wantCalls(2, 1)
			r.wantSaved(5, clients)
		}
	})
}

func TestAListWithAnotherProjectsObjectIsNotUsed(t *testing.T) {
	run(t, func(r *rig) {
		r.passCheck()
		r.change(2, func(p *port) { p.project = "another" })
		r.wantDirect(r.startPorts(0, 4)...)
		r.wantCalls(4, 1)
		r.wantDirect(r.startPorts(4, 8)...)
		r.wantCalls(0, 1)
	})
}

func TestNoListIsSentBeforeTheProjectHasShownAnObject(t *testing.T) {
	run(t, func(r *rig) {
		r.wantDirect(r.startPorts(0, 8, func(c *client) { c.d.Identity.Project.ID = "an-administrators" })...)
		r.wantCalls(8, 0)
	})
}

func TestSingleReadsWithAnETagAreNotListed(t *testing.T) {
	run(t, func(r *rig) {
		r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
			w.Header().Set("Etag", req.URL.Path)
			return false
		}
		r.wantDirect(r.startPorts(0, 8)...)
		r.wantCalls(8, 0)
	})
}

func TestASampleThatChangesIsTakenAgain(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"updated": func(r *rig) { r.change(299, func(p *port) { p.revision++ }) },
		"deleted": func(r *rig) { r.remove(299) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.wantDirect(r.start(portURL(299)))
				change(r)
				r.wantDirect(r.startPorts(0, 8)...)
				r.wantCalls(2, 2)
			})
		})
	}
}

func TestListsThatBeginToFailAreGivenUp(t *testing.T) {
	run(t, func(r *rig) {
		r.passCheck()
		r.failLists(http.StatusInternalServerError, "")
		r.wantStatus(http.StatusInternalServerError, r.startPorts(0, 4)...)
		r.wantDirect(r.startPorts(0, 4)...)
	})
}

func TestChecksAreBounded(t *testing.T) {
	var s checks
	for n := range 2 * maxChecks {
		latest := key{byte(n), byte(n >> 8)}
		s.update(latest, (*check).fail)
		if !s.get(latest).failed() || len(s.byKey) > maxChecks {
			t.Fatalf("after %d updates there are %d checks, and the latest is %+v", n+1, len(s.byKey), s.get(latest))
		}
	}
}
