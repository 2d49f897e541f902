package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/proxy"
)

// format is raised when a field of the JSON report goes, or changes its meaning.
const format = 1

// other stands for all that is past a bound.
const other = "(other)"

// Report is a whole run. docs/reports.md describes it as JSON.
type Report struct {
	Format int `json:"format"`
	// Program is the command without its arguments, which may contain secrets.
	Program  string    `json:"program"`
	Started  time.Time `json:"started"`
	Duration Seconds   `json:"seconds"`
	// Idle is the time in which no request was open.
	Idle   Seconds `json:"idle_seconds"`
	Totals Totals  `json:"totals"`
	// Advice is sentences for a person. Their wording may change.
	Advice []string `json:"advice"`
	// Routes are worst first.
	Routes  []Route  `json:"routes"`
	Created []Change `json:"created"`
	Deleted []Change `json:"deleted"`
	// Timeline has the requests by their arrival. Of too many, it has the slowest.
	Timeline []Request `json:"timeline"`
}

func (r *Report) closingLine() string {
	if len(r.Advice) == 0 {
		return r.Totals.String()
	}
	return r.Totals.String() + ". " + strings.Join(r.Advice, " ")
}

// summary is the closing line as a paragraph.
func (r *Report) summary() string {
	line := r.closingLine()
	return strings.ToUpper(line[:1]) + strings.TrimSuffix(line[1:], ".") + "."
}

// Place is a service of one cloud.
type Place struct {
	Service string `json:"service"`
	Host    string `json:"host"`
}

func placeOf(f proxy.Finished) Place {
	place := Place{Service: label(f.Service())}
	if f.Route.Site != nil {
		place.Host = label(f.Route.Site.Authority)
	}
	return place
}

func comparePlaces(p, q Place) int {
	return cmp.Or(cmp.Compare(p.Service, q.Service), cmp.Compare(p.Host, q.Host))
}

// Route sums up the requests of one service, method and route.
type Route struct {
	Place
	Method    string  `json:"method"`
	Route     string  `json:"route"`
	Requests  int     `json:"requests"`
	CloudTime Seconds `json:"cloud_seconds"`
	WaitTime  Seconds `json:"held_seconds"`
	Merged    int     `json:"merged"`
	Errors    int     `json:"errors"`
	// ErrorStatuses are the statuses of the errors, each once.
	ErrorStatuses []int `json:"error_statuses"`
	// ErrorReasons has an entry for each of those.
	ErrorReasons []ErrorReason `json:"error_reasons"`

	// inCloud counts a call for each request that it answered, and CloudTime only once.
	inCloud Seconds
}

// ErrorReason counts the errors of one status. Reason is the first that was given and may be shown.
type ErrorReason struct {
	Status int    `json:"status"`
	Count  int    `json:"count"`
	Reason string `json:"reason,omitempty"`
}

// time is what makes a route worse than another.
func (r Route) time() Seconds { return r.inCloud + r.WaitTime }

// Request is one entry of the timeline.
type Request struct {
	Place
	Method string `json:"method"`
	Route  string `json:"route"`
	Status int    `json:"status"`
	// Start counts from the start of the run.
	Start    Seconds `json:"start_seconds"`
	Duration Seconds `json:"seconds"`
	WaitTime Seconds `json:"held_seconds"`
	Rule     string  `json:"rule,omitempty"`
	Retries  int     `json:"retries,omitzero"`
	Merged   bool    `json:"merged,omitzero"`
	Error    bool    `json:"error,omitzero"`
	// RequestID is the cloud's, to quote to its operator.
	RequestID string `json:"request_id,omitempty"`
}

// nameOf is the service, with its host where the run used that service on several.
func (r *Report) nameOf(p Place) string {
	if p.Host != "" && slices.ContainsFunc(r.Routes, func(route Route) bool { return route.Service == p.Service && route.Host != p.Host }) {
		return p.Service + " at " + p.Host
	}
	return p.Service
}
