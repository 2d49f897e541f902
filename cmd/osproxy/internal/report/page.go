package report

import (
	_ "embed"
	"fmt"
	"io"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

//go:embed page.css
var pageStyle string

// writePage writes one page that runs no script and loads nothing. Text and attributes are escaped.
func writePage(w io.Writer, report *Report) error {
	totals := report.Totals
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content("default-src 'none'; style-src 'unsafe-inline'")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(g.Text(report.Program+": osproxy report")),
			h.StyleEl(g.Raw(pageStyle)),
		),
		h.Body(
			h.Header(
				h.H1(h.Span(g.Text("osproxy exec --")), g.Text(" "+report.Program)),
				h.Time(h.Class("faint"), g.Text(report.Started.Format("2006-01-02 15:04:05 MST"))),
			),
			figures(report),
			g.If(totals.Requests == 0 || totals.Errors() > 0, h.P(g.Textf("In short, %s.", totals))),
			g.If(len(report.Routes) > 0, g.Group{timelineSection(report), routesSection(report)}),
			g.Map(report.sections(), func(s section) g.Node { return changesSection(report, s) }),
		),
	)).Render(w)
}

func figures(report *Report) g.Node {
	var cloudTime Seconds
	for _, route := range report.Routes {
		cloudTime += route.CloudTime
	}
	figure := func(name, class, value, remark string) g.Node {
		return h.Div(h.Dt(g.Text(name)), h.Dd(h.Class(class), g.Text(value)), h.Dd(g.Text(remark)))
	}
	totals := report.Totals
	return h.Dl(
		figure("Run time", "figure", report.Duration.String(), report.Idle.String()+" with no request open"),
		figure("Requests", "figure", strconv.Itoa(totals.Requests), cloudTime.String()+" in the cloud, in all"),
		figure("Held", "figure", strconv.Itoa(totals.Held), totals.HeldTime.String()+" of waiting, in all"),
		figure("Merged", "figure", strconv.Itoa(totals.Merged), "each saved a call"),
		figure("Errors", badIfAny("figure", totals.Errors()), strconv.Itoa(totals.Errors()), fmt.Sprint(totals.Retries, " hidden by a retry")),
	)
}

func routesSection(report *Report) g.Node {
	var worst Seconds
	for _, route := range report.Routes {
		worst = max(worst, route.Time())
	}
	share := func(class string, time Seconds) g.Node {
		return h.I(h.Class(class), style("width:%v%%", percent(time, worst)))
	}
	row := func(route Route) g.Node {
		return h.Tr(
			cell("", report.nameOf(route.Place)),
			h.Td(h.Code(g.Text(route.Method+" "+route.Route))),
			cell("number", strconv.Itoa(route.Requests)),
			cell("number", orDash(route.CloudTime)),
			cell("number", orDash(route.HeldTime)),
			h.Td(h.Class("share"), h.Div(share("held", route.HeldTime), share("cloud", route.CloudTime))),
			cell("number", orDash(route.Merged)),
			cell(badIfAny("number", route.Errors), route.errorText()),
		)
	}
	return h.Section(
		heading("Routes, worst first"),
		pageTable(g.Map(report.Routes, row),
			column("", "Service"), column("", "Route"), column("number", "Requests"), column("number", "Cloud"),
			column("number", "Held"), column("share", "Time"), column("number", "Merged"), column("number", "Errors"),
		),
		h.P(g.Text("Times are sums over requests that overlap, so they can exceed the run time. A merged request was answered by another request's call.")),
	)
}

func changesSection(report *Report, s section) g.Node {
	item := func(resource Resource) g.Node {
		return h.Li(h.Code(h.Class("faint"), g.Text(resource.ID)), g.Text(" "+resource.Name))
	}
	row := func(change Change) g.Node {
		names := g.Text("-")
		if len(change.Resources) > 0 {
			names = h.Details(h.Summary(g.Text(change.examples())), h.Ul(g.Map(change.Resources, item)))
		}
		return h.Tr(cell("", report.nameOf(change.Place)), cell("", change.Kind), cell("number", strconv.Itoa(change.Count)), h.Td(h.Class("names"), names))
	}
	return h.Section(
		heading(s.Title),
		pageTable(g.Map(s.Changes, row), column("", "Service"), column("", "Kind"), column("number", "Count"), column("names", "Names")),
	)
}

func heading(title string, beside ...g.Node) g.Node {
	return h.Div(h.Class("heading"), h.H2(g.Text(title)), g.Group(beside))
}

func pageTable(rows g.Node, columns ...g.Node) g.Node {
	return h.Div(h.Class("scroll"), h.Table(h.THead(h.Tr(columns...)), h.TBody(rows)))
}

func column(class, name string) g.Node { return h.Th(g.If(class != "", h.Class(class)), g.Text(name)) }

func cell(class, text string) g.Node { return h.Td(g.If(class != "", h.Class(class)), g.Text(text)) }

// style takes numbers alone: no client's text may reach CSS.
func style(format string, numbers ...any) g.Node { return h.Style(fmt.Sprintf(format, numbers...)) }

func badIfAny(class string, errors int) string {
	if errors > 0 {
		return class + " bad"
	}
	return class
}
