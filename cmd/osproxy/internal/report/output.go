package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"

	"github.com/osproxy/osproxy/internal/textfile"
)

// asTable is the value of a bare --report.
const asTable = "table"

// AddFlag defines --report, whose value is for Options.Report.
func AddFlag(flags *pflag.FlagSet) *string {
	value := flags.String("report", "", "end with a table of the requests, or write a report to `FILE`.html, FILE.md or FILE.json, or add it to $GITHUB_STEP_SUMMARY")
	flags.Lookup("report").NoOptDefVal = asTable
	return value
}

var fileFormats = map[string]func(io.Writer, *Report) error{".html": writePage, ".htm": writePage, ".md": writeMarkdown, ".json": writeIndentedJSON}

func formatOf(path string) func(io.Writer, *Report) error {
	return fileFormats[strings.ToLower(filepath.Ext(path))]
}

// An output delivers the report.
type output func(*Report) error

// outputFor finds what would keep the report from being delivered, while the run can still be called off.
func outputFor(o Options, log *slog.Logger) (output, error) {
	switch {
	case o.Report == asTable && (formatOf(o.Command[0]) != nil || isStepSummary(o.Command[0])):
		return nil, fmt.Errorf("a report's file needs an equals sign: --report=%s", o.Command[0])
	case o.Report == asTable && o.JSON:
		return func(report *Report) error { return writeJSON(o.Stderr, report) }, nil
	case o.Report == asTable:
		return func(report *Report) error { return writeText(o.Stderr, report) }, nil
	case isStepSummary(o.Report):
		return func(report *Report) error { return appendTo(o.Report, "\n"+markdown(report)) }, appendTo(o.Report, "")
	case formatOf(o.Report) == nil:
		return nil, fmt.Errorf("--report: %q must end in .html, .md or .json", o.Report)
	}
	path, err := writable(o.Report)
	if err != nil {
		return nil, cannotWrite(o.Report, err)
	}
	return func(report *Report) error {
		var content bytes.Buffer
		if err := formatOf(o.Report)(&content, report); err != nil {
			return err
		}
		if err := textfile.Write(path, content.Bytes(), 0o644); err != nil {
			return cannotWrite(o.Report, err)
		}
		log.Info("the report is in " + o.Report)
		return nil
	}, nil
}

// isStepSummary is true of GitHub's file, which has no extension, and may have the step's other output already.
func isStepSummary(name string) bool { return name != "" && name == os.Getenv("GITHUB_STEP_SUMMARY") }

func appendTo(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return cannotWrite(name, err)
	}
	return nil
}

// writable returns the file that name leads to, and leaves an earlier report there as it is.
func writable(name string) (string, error) {
	path := textfile.ExpandHome(name, os.Getenv)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	switch info, err := os.Lstat(path); {
	case err == nil && !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	trial, err := os.CreateTemp(filepath.Dir(path), ".tmp-"+filepath.Base(path))
	if err != nil {
		return "", err
	}
	return path, errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func cannotWrite(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // its path is a temporary file's
	}
	return fmt.Errorf("--report: cannot write %q: %w", name, err)
}

func writeIndentedJSON(w io.Writer, report *Report) error {
	return writeJSON(w, report, jsontext.WithIndent("  "))
}

func writeJSON(w io.Writer, report *Report, options ...json.Options) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, options...), report)
}
