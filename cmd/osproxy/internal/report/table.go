package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// What fits on a screen.
const (
	tableRoutes = 25
	// namesWidth is the length after which a list of names is cut short.
	namesWidth = 30
)

func writeTable(w io.Writer, report *Report) error {
	if len(report.Routes) == 0 {
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		_, _ = io.WriteString(table, strings.Join(cells, "\t")+"\n") // it writes to memory
	}

	row()
	row("SERVICE", "METHOD", "ROUTE", "REQUESTS", "CLOUD", "HELD", "MERGED", "ERRORS")
	for _, route := range report.Routes[:min(len(report.Routes), tableRoutes)] {
		row(report.nameOf(route.Place), route.Method, route.Route, strconv.Itoa(route.Requests),
			orDash(route.CloudTime), orDash(route.HeldTime), orDash(route.Merged), route.errorText())
	}
	if more := len(report.Routes) - tableRoutes; more > 0 {
		row("and " + count(more, "quicker route") + ", which --report=FILE lists")
	}
	for _, section := range report.sections() {
		row()
		row(strings.ToUpper(section.Title), "KIND", "COUNT", "NAMES")
		for _, change := range section.Changes {
			row(report.nameOf(change.Place), change.Kind, strconv.Itoa(change.Count), change.examples())
		}
	}
	row()
	row(fmt.Sprintf("The run took %s. For %s of that, no request was open.", report.Duration, report.Idle))
	_ = table.Flush()
	_, err := io.WriteString(w, text.String())
	return err
}

func orDash[T int | Seconds](value T) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprint(value)
}

// errorText is the number of errors, with their statuses: "3 (409, 503)".
func (r Route) errorText() string {
	if r.Errors == 0 {
		return "-"
	}
	var statuses []string
	for _, status := range r.ErrorStatuses {
		statuses = append(statuses, strconv.Itoa(status))
	}
	return fmt.Sprintf("%d (%s)", r.Errors, strings.Join(statuses, ", "))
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
	switch more := c.Count - len(names); {
	case names == nil:
		return "-"
	case more > 0:
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// section is the changes under one heading.
type section struct {
	Title   string
	Changes []Change
}

// sections returns those that are not empty.
func (r *Report) sections() []section {
	all := []section{{"Created", r.Created}, {"Deleted", r.Deleted}}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.Changes) == 0 })
}
