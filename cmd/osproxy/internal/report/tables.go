package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
)

// namesWidth is the length after which a list of names is cut short.
const namesWidth = 30

// A table is a part of the report, as the terminal, the page and Markdown all show it.
type table struct {
	title   string
	columns []column
	rows    [][]cell
}

type column struct {
	name string
	// class is the page's. Only a number's cells are sure to have no text from a client or a cloud.
	class string
}

const number = "number"

type cell struct {
	text string
	// onPage, if set, takes the text's place there.
	onPage g.Node
}

func cells(texts ...string) (row []cell) {
	for _, text := range texts {
		row = append(row, cell{text: cmp.Or(text, "-")})
	}
	return row
}

// tables returns those that are not empty.
func (r *Report) tables() []table {
	all := []table{r.routesTable(), r.errorsTable(), r.changesTable("Created", r.Created), r.changesTable("Deleted", r.Deleted)}
	return slices.DeleteFunc(all, func(t table) bool { return len(t.rows) == 0 })
}

// routesTable gives means and shares, since a sum over requests that overlap says nothing of the run's length.
func (r *Report) routesTable() table {
	t := table{title: "Routes, worst first", columns: []column{
		{"Service", ""}, {"Method", "code"}, {"Route", "code"}, {"Requests", number},
		{"Avg wait", number}, {"Avg cloud", number}, {"Time", number}, {"Merged", number}, {"Errors", number},
	}}
	var all Seconds
	for _, route := range r.Routes {
		all += route.time()
	}
	for _, route := range r.Routes {
		share, requests := fmt.Sprintf("%.0f%%", percent(route.time(), all)), Seconds(route.Requests)
		t.rows = append(t.rows, slices.Concat(
			cells(r.nameOf(route.Place), route.Method, route.Route, strconv.Itoa(route.Requests), orNone(route.WaitTime/requests), orNone(route.inCloud/requests)),
			[]cell{{share, shareBar(route, all, share)}},
			cells(orNone(route.Merged), orNone(route.Errors)),
		))
	}
	return t
}

func (r *Report) errorsTable() table {
	t := table{title: "Errors", columns: []column{{"Service", ""}, {"Method", "code"}, {"Route", "code"}, {"Status", number}, {"Count", number}, {"Reason", "prose"}}}
	for _, route := range r.Routes {
		for _, e := range route.ErrorReasons {
			t.rows = append(t.rows, cells(r.nameOf(route.Place), route.Method, route.Route, strconv.Itoa(e.Status), strconv.Itoa(e.Count), e.Reason))
		}
	}
	return t
}

func (r *Report) changesTable(title string, changes []Change) table {
	t := table{title: title, columns: []column{{"Service", ""}, {"Kind", ""}, {"Count", number}, {"Names", "prose"}}}
	for _, change := range changes {
		row := cells(r.nameOf(change.Place), change.Kind, strconv.Itoa(change.Count), change.examples())
		if len(change.Resources) > 0 {
			row[len(row)-1].onPage = resourceList(change)
		}
		t.rows = append(t.rows, row)
	}
	return t
}

func orNone[T int | Seconds](value T) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprint(value)
}

// examples names the first few resources.
func (c Change) examples() string {
	var names []string
	for _, resource := range c.Resources {
		if len(strings.Join(names, ", ")) >= namesWidth {
			break
		}
		names = append(names, resource.String())
	}
	if more := c.Count - len(names); more > 0 && names != nil {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
