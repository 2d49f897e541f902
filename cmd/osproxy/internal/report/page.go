package report

import (
	_ "embed"
	"fmt"
	"io"
	"strconv"

	g "maragu.dev/gomponents"
	c "maragu.dev/gomponents/components"
	h "maragu.dev/gomponents/html"
)

//go:embed page.css
var pageStyle string

// writePage writes one page that runs no script and loads nothing. Text and attributes are escaped.
func writePage(w io.Writer, report *Report) error {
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
			h.P(g.Text(report.summary())),
			g.If(len(report.Routes) > 0, timelineSection(report)),
			g.Map(report.tables(), tableSection),
		),
	)).Render(w)
}

func figures(report *Report) g.Node {
	figure := func(name, value, remark string, isBad bool) g.Node {
		return h.Div(h.Dt(g.Text(name)), h.Dd(c.Classes{"figure": true, "bad": isBad}, g.Text(value)), h.Dd(g.Text(remark)))
	}
	totals := report.Totals
	return h.Dl(
		figure("Run time", report.Duration.String(), report.Idle.String()+" with no request open", false),
		figure("Requests", strconv.Itoa(totals.Requests), "from the command", false),
		figure("Waited", strconv.Itoa(totals.Waited), totals.LongestWait.String()+" at most", false),
		figure("Merged", strconv.Itoa(totals.Merged), fmt.Sprintf("%.0f%% needed no call", percent(totals.Merged, totals.Requests)), false),
		figure("Errors", strconv.Itoa(totals.Errors()), fmt.Sprint(totals.Retries, " hidden by a retry"), totals.Errors() > 0),
	)
}

func tableSection(t table) g.Node {
	head := func(column column) g.Node { return h.Th(classOf(column), g.Text(column.name)) }
	row := func(cells []cell) g.Node {
		var nodes g.Group
		for i, cell := range cells {
			nodes = append(nodes, h.Td(classOf(t.columns[i]), g.If(cell.onPage == nil, g.Text(cell.text)), cell.onPage))
		}
		return h.Tr(nodes)
	}
	return h.Section(heading(t.title), h.Div(h.Class("scroll"), h.Table(h.THead(h.Tr(g.Map(t.columns, head))), h.TBody(g.Map(t.rows, row)))))
}

func classOf(column column) g.Node { return g.If(column.class != "", h.Class(column.class)) }

// shareBar draws a route's part of all the requests' time.
func shareBar(route Route, all Seconds, text string) g.Node {
	part := func(class string, time Seconds) g.Node {
		return h.I(h.Class(class), style("--share:%v", percent(time, all)))
	}
	return h.Div(h.Class("share"), part("wait", route.WaitTime), part("cloud", route.inCloud), h.Span(g.Text(text)))
}

func resourceList(change Change) g.Node {
	item := func(resource Resource) g.Node {
		return h.Li(h.Code(h.Class("faint"), g.Text(resource.ID)), g.Text(" "+resource.Name))
	}
	return h.Details(h.Summary(g.Text(change.examples())), h.Ul(g.Map(change.Resources, item)))
}

func heading(title string, beside ...g.Node) g.Node {
	return h.Div(h.Class("heading"), h.H2(g.Text(title)), g.Group(beside))
}

// style takes numbers alone: no client's text may reach CSS.
func style(format string, numbers ...any) g.Node { return h.Style(fmt.Sprintf(format, numbers...)) }
