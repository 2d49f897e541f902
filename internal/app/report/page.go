package report

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed page.html
var pageTemplate string

// page is what page.html shows. The page runs no script and loads nothing.
type page struct {
	*Report
	Bands []band
	Ticks []tick
	// CloudTime is the sum over all routes.
	CloudTime Seconds
	// Worst is the time of the first route, which the bars in the table are measured by.
	Worst Seconds
}

func writePage(w io.Writer, report *Report) error {
	p := page{Report: report, Bands: bandsOf(report), Ticks: ticksOf(report.Duration)}
	for _, route := range report.Routes {
		p.CloudTime += route.CloudTime
		p.Worst = max(p.Worst, route.Time())
	}
	functions := template.FuncMap{"percent": percent}
	return template.Must(template.New("page").Funcs(functions).Parse(pageTemplate)).Execute(w, p)
}
