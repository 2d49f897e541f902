// Package report tells the user of `osproxy exec` what the proxy does during a run, and what it did.
package report

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/proxy"
)

// AddFlag defines --report, whose value is for Options.Report.
func AddFlag(flags *pflag.FlagSet) *string {
	value := flags.String("report", "", "end with a table of the calls; --report=`FILE` writes it to a .html or .json file")
	flags.Lookup("report").NoOptDefVal = "table"
	return value
}

// Options describes a run.
type Options struct {
	// Report is the value of --report.
	Report string
	// Command is the program and its arguments.
	Command []string
	Stderr  io.Writer
}

// Run is the proxy.Observer of all the clouds of one run.
type Run struct {
	stderr io.Writer

	stopProgress context.CancelFunc
	progress     sync.WaitGroup

	mu     sync.Mutex
	open   map[*request.Trace]bool
	totals Totals
}

// Start begins a run, which Finish or Close ends.
func Start(o Options) (*Run, error) {
	ctx, stop := context.WithCancel(context.Background())
	r := &Run{stderr: o.Stderr, stopProgress: stop, open: map[*request.Trace]bool{}}
	if file, ok := o.Stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		r.progress.Go(func() { r.tellOfHolds(ctx) })
	}
	return r, nil
}

// Started implements proxy.Observer.
func (r *Run) Started(trace *request.Trace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[trace] = true
}

// Answered implements proxy.Observer.
func (r *Run) Answered(*request.Description, *http.Response) {}

// Finished implements proxy.Observer.
func (r *Run) Finished(f proxy.Finished) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, f.Trace)
	r.totals.add(f)
}

// Totals counts the requests that have ended.
func (r *Run) Totals() Totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.totals
}

// Finish gives the report, if one was asked for, and the closing line.
func (r *Run) Finish() error {
	r.Close()
	r.say(r.Totals().String())
	return nil
}

// Close ends the run in silence. It may follow Finish.
func (r *Run) Close() {
	r.stopProgress()
	r.progress.Wait()
}

func (r *Run) say(sentence string) {
	_, _ = fmt.Fprintln(r.stderr, "osproxy:", sentence) // there is nowhere else to tell
}
