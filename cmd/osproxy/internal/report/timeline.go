package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// maxLanes bounds the height of a service's band. More requests at once than this overlap.
const maxLanes = 120

func timelineSection(report *Report) g.Node {
	key := func(class, meaning string) g.Node { return h.Span(h.Class("key "+class), g.Text(meaning)) }
	zoom := func(times int) g.Node {
		return h.Label(h.Input(h.Type("radio"), h.Name("zoom"), h.ID(fmt.Sprint("zoom", times)), g.If(times == 1, h.Checked())), g.Textf("%d×", times))
	}
	remark := "Each bar is a request: point at it for details."
	if len(report.Timeline) < report.Totals.Requests {
		remark += fmt.Sprintf(" These are the slowest %d of %d.", len(report.Timeline), report.Totals.Requests)
	}
	return h.Section(
		heading("Timeline",
			key("wait", "waiting"), key("cloud", "in the cloud"), key("merged", "merged"), key("error", "error"),
			h.Span(h.Class("zoom faint"), g.Text("Zoom "), g.Map([]int{1, 4, 20}, zoom)),
		),
		h.Div(h.Class("scroll frame"), h.Div(h.Class("timeline"),
			h.Div(h.Class("axis"), ticks(report.Duration)),
			bands(report),
		)),
		h.P(g.Text(remark)),
	)
}

// bands draws one band for each service, in the order of their first requests.
func bands(report *Report) g.Node {
	var places []Place
	requests := map[Place][]Request{}
	for _, request := range report.Timeline {
		if requests[request.Place] == nil {
			places = append(places, request.Place)
		}
		requests[request.Place] = append(requests[request.Place], request)
	}
	return g.Map(places, func(place Place) g.Node { return band(report.nameOf(place), requests[place], report.Duration) })
}

// band draws requests in as few lanes as keep them apart.
func band(name string, requests []Request, run Seconds) g.Node {
	var bars g.Group
	var laneEnds []Seconds
	for _, request := range requests {
		lane := slices.IndexFunc(laneEnds, func(end Seconds) bool { return end <= request.Start })
		switch {
		case lane >= 0:
		case len(laneEnds) < maxLanes:
			lane, laneEnds = len(laneEnds), append(laneEnds, 0)
		default:
			lane = slices.Index(laneEnds, slices.Min(laneEnds))
		}
		laneEnds[lane] = max(laneEnds[lane], request.Start+request.Duration)
		bars = append(bars, bar(request, lane, run))
	}
	return h.Div(h.Class("band"), h.H3(g.Text(name)), h.Div(h.Class("lanes"), style("--lanes:%d", len(laneEnds)), bars))
}

func bar(r Request, lane int, run Seconds) g.Node {
	class := "cloud"
	switch {
	case r.Error:
		class = "error"
	case r.Merged:
		class = "merged"
	}
	wait, left, width := percent(r.WaitTime, r.Duration), percent(r.Start, run), percent(r.Duration, run)
	return h.I(h.Class(class), style("--lane:%d;--wait:%v%%;left:%v%%;width:%v%%", lane, wait, left, width), h.Title(tooltip(r)))
}

// tooltip tells all that is known of a request.
func tooltip(r Request) string {
	lines := []string{fmt.Sprintf("%s %s: %d", r.Method, r.Route, r.Status), fmt.Sprintf("took %s, from %s", r.Duration, r.Start)}
	switch {
	case r.WaitTime > 0 && r.Rule != "":
		lines = append(lines, fmt.Sprintf("waited %s, for the rule %q", r.WaitTime, r.Rule))
	case r.WaitTime > 0:
		lines = append(lines, fmt.Sprintf("waited %s", r.WaitTime))
	}
	if r.Retries > 0 {
		lines = append(lines, "sent again "+count(r.Retries, "time"))
	}
	if r.Merged {
		lines = append(lines, "answered by another request's call")
	}
	return strings.TrimSpace(strings.Join(append(lines, r.RequestID), "\n"))
}

// ticks marks round times: ten major ones at most, and after each four minor ones, which show only when zoomed in.
func ticks(run Seconds) (marks g.Group) {
	const minorPerMajor = 5
	step := Seconds(0.05)
	for _, next := range []Seconds{0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600} {
		if run > 10*step {
			step = next
		}
	}
	for run > 10*step {
		step *= 2
	}
	for i := 0; Seconds(i)*step/minorPerMajor < 0.97*run; i++ { // a later label would be cut off
		at := Seconds(i) * step / minorPerMajor
		marks = append(marks, h.Span(g.If(i%minorPerMajor != 0, h.Class("minor")), style("left:%v%%", percent(at, run)), g.Text(at.String())))
	}
	return marks
}

// percent is exact enough for the closest zoom.
func percent[T int | Seconds](part, whole T) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(min(float64(part)/float64(whole), 1)*1e6) / 1e4
}
