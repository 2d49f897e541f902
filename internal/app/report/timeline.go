package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// maxLanes bounds the height of a service's band. More requests at once than this overlap.
const maxLanes = 24

// band is the requests of one service, in as few lanes as keep them apart.
type band struct {
	Name  string
	Lanes int
	Bars  []bar
}

// bar is one request. Its measures are percentages of the run.
type bar struct {
	Request
	Lane                   int
	Left, HeldWidth, Width float64
}

func bandsOf(report *Report) []band {
	var places []Place
	requests := map[Place][]Request{}
	for _, request := range report.Timeline {
		if requests[request.Place] == nil {
			places = append(places, request.Place)
		}
		requests[request.Place] = append(requests[request.Place], request)
	}
	var bands []band
	for _, place := range places {
		bands = append(bands, newBand(report.Name(place), requests[place], report.Duration))
	}
	return bands
}

func newBand(name string, requests []Request, run Seconds) band {
	b := band{Name: name}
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
		b.Bars = append(b.Bars, bar{
			Request: request, Lane: lane,
			Left: percent(request.Start, run), HeldWidth: percent(request.HeldTime, request.Duration), Width: percent(request.Duration, run),
		})
	}
	b.Lanes = len(laneEnds)
	return b
}

// Class chooses the bar's colour.
func (b bar) Class() string {
	switch {
	case b.Error:
		return "error"
	case b.Merged:
		return "merged"
	}
	return "cloud"
}

// Tooltip tells all that is known of the request.
func (b bar) Tooltip() string {
	lines := []string{fmt.Sprintf("%s %s: %d", b.Method, b.Route, b.Status), fmt.Sprintf("took %s, from %s", b.Duration, b.Start)}
	switch {
	case b.HeldTime > 0 && b.Rule != "":
		lines = append(lines, fmt.Sprintf("held for %s by the rule %q", b.HeldTime, b.Rule))
	case b.HeldTime > 0:
		lines = append(lines, fmt.Sprintf("held for %s", b.HeldTime))
	}
	if b.Retries > 0 {
		lines = append(lines, "sent again "+count(b.Retries, "time"))
	}
	if b.Merged {
		lines = append(lines, "answered by another request's call")
	}
	return strings.TrimSpace(strings.Join(append(lines, b.RequestID), "\n"))
}

// tick is a mark on the time axis.
type tick struct {
	Time Seconds
	Left float64
	// Minor ticks are shown only when zoomed in.
	Minor bool
}

// ticksOf marks round times: ten major ones at most, and four minor ones after each.
func ticksOf(run Seconds) (ticks []tick) {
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
	for i := 0; Seconds(i)*step/minorPerMajor < run; i++ {
		at := Seconds(i) * step / minorPerMajor
		ticks = append(ticks, tick{at, percent(at, run), i%minorPerMajor != 0})
	}
	return ticks
}

// percent is exact enough for the closest zoom.
func percent(part, whole Seconds) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(float64(min(part/whole, 1))*1e6) / 1e4
}
