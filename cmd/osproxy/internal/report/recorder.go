package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/osproxy/osproxy/internal/apipath"
)

const (
	maxRoutes   = 500
	maxTimeline = 5000
)

type routeKey struct {
	place         Place
	method, route string
}

// recorder keeps what a report needs, in bounded memory.
type recorder struct {
	routes   map[routeKey]*Route
	changes  changes
	timeline []Request
}

func newRecorder() *recorder {
	return &recorder{routes: map[routeKey]*Route{}, changes: changes{byKind: map[changeKey]*Change{}, names: map[string]string{}}}
}

// call is a request that has ended.
type call struct {
	Request
	target    apipath.Target
	cloudTime time.Duration
	// described is what the answer contained.
	described []Resource
	reason    string
}

func (r *recorder) add(c call) {
	key := routeKey{c.Place, c.Method, c.Route}
	r.routeOf(key).add(c)
	if c.Status/100 == 2 {
		r.changes.add(key, c.target, c.Status, c.described)
	}
	r.timeline = append(r.timeline, c.Request)
	if len(r.timeline) == 2*maxTimeline {
		r.keepSlowest()
	}
}

func (r *recorder) routeOf(key routeKey) *Route {
	if r.routes[key] == nil && len(r.routes) >= maxRoutes {
		key = routeKey{place: Place{Service: other}, route: other}
	}
	if r.routes[key] == nil {
		r.routes[key] = &Route{Place: key.place, Method: key.method, Route: key.route}
	}
	return r.routes[key]
}

func (r *Route) add(c call) {
	r.Requests++
	r.WaitTime += c.WaitTime
	r.inCloud += seconds(c.cloudTime)
	if c.Merged {
		r.Merged++
	} else { // the time of a merged call counts once
		r.CloudTime += seconds(c.cloudTime)
	}
	if c.Error {
		r.Errors++
		at, found := slices.BinarySearch(r.ErrorStatuses, c.Status)
		if !found {
			r.ErrorStatuses = slices.Insert(r.ErrorStatuses, at, c.Status)
			r.ErrorReasons = slices.Insert(r.ErrorReasons, at, ErrorReason{Status: c.Status})
		}
		entry := &r.ErrorReasons[at]
		entry.Count++
		entry.Reason = cmp.Or(entry.Reason, c.reason)
	}
}

func (r *recorder) keepSlowest() {
	slices.SortFunc(r.timeline, func(a, b Request) int { return cmp.Compare(b.Duration, a.Duration) })
	r.timeline = r.timeline[:min(len(r.timeline), maxTimeline)]
}

// fill gives the report its lists.
func (r *recorder) fill(report *Report) {
	for _, route := range r.routes {
		report.Routes = append(report.Routes, *route)
	}
	slices.SortFunc(report.Routes, func(a, b Route) int {
		return cmp.Or(cmp.Compare(b.time(), a.time()), comparePlaces(a.Place, b.Place), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Method, b.Method))
	})
	report.Created, report.Deleted = r.changes.list(false), r.changes.list(true)
	r.keepSlowest()
	report.Timeline = slices.SortedFunc(slices.Values(r.timeline), func(a, b Request) int { return cmp.Compare(a.Start, b.Start) })
}
