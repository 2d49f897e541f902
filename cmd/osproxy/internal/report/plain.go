package report

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/osproxy/osproxy/internal/redact"
)

// briefRows of a table fit on a screen, and in a job's summary.
const briefRows = 25

// brief returns the first rows, and a sentence on the others if there are any.
func (t table) brief() (rows [][]cell, rest string) {
	if len(t.rows) <= briefRows {
		return t.rows, ""
	}
	return t.rows[:briefRows], fmt.Sprintf("and %d more, which --report=FILE.html lists\n", len(t.rows)-briefRows)
}

func (r *Report) length() string {
	return fmt.Sprintf("The run took %s. For %s of that, no request was open.", r.Duration, r.Idle)
}

func join[T any](items []T, separator string, text func(int, T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(i, item)
	}
	return strings.Join(texts, separator)
}

func writeText(w io.Writer, report *Report) error {
	if len(report.Routes) == 0 {
		return nil
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	var text strings.Builder
	for _, t := range report.tables() {
		rows, rest := t.brief()
		fmt.Fprintf(&text, "\n%s:\n%s\n", t.title, join(t.columns, "\t", func(_ int, c column) string { return strings.ToUpper(c.name) }))
		for _, row := range rows {
			fmt.Fprintln(&text, join(row, "\t", func(_ int, c cell) string { return c.text }))
		}
		text.WriteString(rest)
	}
	_, err := fmt.Fprintf(aligned, "%s\n%s\n", &text, report.length())
	return errors.Join(err, aligned.Flush())
}

// markup is what could begin a link, a tag, a mention or emphasis in a sentence.
var markup = regexp.MustCompile("[\\\\`*_~$&<>\\[\\]#@|]|:/")

// asCode keeps any text from being read as Markdown, also in a table. Escapes would not stop a bare link.
func asCode(text string) string {
	return "`" + strings.NewReplacer("`", `\x60`, "|", `\x7c`).Replace(text) + "`"
}

func writeMarkdown(w io.Writer, report *Report) error {
	_, err := io.WriteString(w, markdown(report))
	return err
}

func markdown(report *Report) string {
	var text strings.Builder
	summary := markup.ReplaceAllString(redact.Printable(report.summary()), `\$0`)
	fmt.Fprintf(&text, "### %s\n\n%s %s\n", asCode("osproxy exec -- "+report.Program), summary, report.length())
	for _, t := range report.tables() {
		rows, rest := t.brief()
		fmt.Fprintf(&text, "\n#### %s\n\n| %s |\n", t.title, join(t.columns, " | ", func(_ int, c column) string { return c.name }))
		fmt.Fprintf(&text, "| %s |\n", join(t.columns, " | ", func(_ int, c column) string {
			if c.class == number {
				return "--:"
			}
			return "---"
		}))
		for _, row := range rows {
			fmt.Fprintf(&text, "| %s |\n", join(row, " | ", func(i int, c cell) string {
				if t.columns[i].class == number {
					return c.text
				}
				return asCode(c.text)
			}))
		}
		if rest != "" {
			text.WriteString("\n" + rest)
		}
	}
	return text.String()
}
