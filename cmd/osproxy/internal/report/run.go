// Package report tells the user of `osproxy exec` what the proxy does during a run, and what it did.
package report

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy"
	"github.com/osproxy/osproxy/proxy/request"
)

// Options describes a run.
type Options struct {
	// Report is the value of --report.
	Report string
	// Command is the program and its arguments.
	Command []string
	Stderr  io.Writer
	// Quiet leaves out the progress and the closing line. Warnings, and a report that was asked for, stay.
	Quiet bool
	// JSON makes each message a line of JSON, and leaves out the progress.
	JSON bool
	// Limits are the run's, which advice must fit.
	Limits config.Limits
}

// Run is the proxy.Recorder of all the clouds of one run.
type Run struct {
	options Options
	log     *slog.Logger
	started time.Time
	output  output // nil unless a report was asked for

	stopProgress context.CancelFunc
	progress     sync.WaitGroup

	mu        sync.Mutex
	open      map[*request.Trace]relay
	idle      time.Duration
	idleSince time.Time // while nothing is open
	totals    Totals
	recorder  *recorder
	adviser   adviser
	holds     map[hold]bool
}

// relay is an answer on its way to the client.
type relay struct {
	began  time.Time
	header http.Header
	answer *answerCopy
}

// Start begins a run, which Finish or Close ends. It fails if the report could not be delivered.
func Start(o Options) (*Run, error) {
	now := time.Now()
	r := &Run{
		options: o, log: newLogger(o), started: now, idleSince: now, open: map[*request.Trace]relay{}, holds: map[hold]bool{},
		totals: Totals{waits: waits{}}, recorder: newRecorder(), adviser: adviser{limits: o.Limits, bursts: map[Place]*burst{}},
	}
	if o.Report != "" {
		var err error
		r.output, err = outputFor(o, r.log)
		if err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	r.stopProgress = stop
	if file, ok := o.Stderr.(*os.File); ok && !o.Quiet && !o.JSON && term.IsTerminal(int(file.Fd())) {
		r.progress.Go(func() { r.tellOfWaits(ctx) })
	}
	return r, nil
}

// Started implements proxy.Recorder.
func (r *Run) Started(trace *request.Trace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.open) == 0 {
		r.idle += time.Since(r.idleSince)
	}
	r.open[trace] = relay{}
	r.adviser.mostOpen = max(r.adviser.mostOpen, len(r.open))
}

// Answered implements proxy.Recorder.
func (r *Run) Answered(d *request.Description, resp *http.Response) {
	if r.output == nil {
		return
	}
	relay := relay{began: time.Now(), header: resp.Header}
	target := targetOf(d.Route, resp.Header)
	if !target.IsPrivate && (resp.StatusCode >= http.StatusBadRequest || resp.StatusCode/100 == 2 && mayDescribe(d.Method, target)) {
		relay.answer = copyAnswer(resp)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[d.Trace] = relay
}

// Finished implements proxy.Recorder.
func (r *Run) Finished(f proxy.Finished) {
	r.tellOfHold(f)
	r.mu.Lock()
	relay := r.open[f.Trace]
	delete(r.open, f.Trace)
	r.idleSince = time.Now()
	r.totals.add(f)
	r.adviser.add(f)
	r.mu.Unlock()
	if r.output == nil {
		return
	}
	call := r.callOf(f, relay) // parses the answer, so not under the lock
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recorder.add(call)
}

func (r *Run) callOf(f proxy.Finished, relay relay) call {
	c := call{target: targetOf(f.Route, relay.header), cloudTime: f.Trace.InCloud.Total()}
	if !isError(f) {
		c.described = relay.answer.resources()
	} else if !c.target.IsPrivate && f.Call.Kind == keystone.NotGuarded {
		c.reason = reasonOf(f, relay.answer.document())
	}
	if !relay.began.IsZero() {
		c.cloudTime += time.Since(relay.began) // a download's time is mostly its body's
	}
	c.Request = Request{
		Place:     placeOf(f),
		Method:    metrics.KnownMethod(f.Method),
		Route:     c.target.Route,
		Status:    f.Status,
		Start:     seconds(f.Arrived.Sub(r.started)),
		Duration:  seconds(time.Since(f.Arrived)),
		WaitTime:  seconds(f.Trace.Waited()),
		Rule:      f.Rule(),
		Retries:   int(f.Trace.Retries.Load()),
		Merged:    f.Trace.Merged.Load(),
		Error:     isError(f),
		RequestID: label(f.RequestID()),
	}
	return c
}

// Totals counts the requests that have ended.
func (r *Run) Totals() Totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.totals
}

func (r *Run) report() *Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	idle := r.idle
	if len(r.open) == 0 {
		idle += time.Since(r.idleSince)
	}
	report := &Report{
		Format: format, Program: label(filepath.Base(r.options.Command[0])), Started: r.started.Truncate(time.Second),
		Duration: seconds(time.Since(r.started)), Idle: seconds(idle), Totals: r.totals, Advice: r.adviser.advice(r.totals, time.Since(r.started)-idle),
	}
	report.Totals.waits = maps.Clone(r.totals.waits) // a request may still end
	r.recorder.fill(report)
	return report
}

// SetTunnelled gives the origins of a catalog that the run passed unread, and so did not pace.
func (r *Run) SetTunnelled(origins []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.adviser.tunnelled = origins
}

// Finish gives the report, if one was asked for, and the closing line.
func (r *Run) Finish() (err error) {
	r.Close()
	report := r.report()
	if r.output != nil {
		err = r.output(report)
	}
	if r.options.JSON {
		r.log.Info(report.closingLine(), "totals", report.Totals)
	} else {
		r.log.Info(report.closingLine())
	}
	return err
}

// Close ends the run in silence. It may follow Finish.
func (r *Run) Close() {
	r.stopProgress()
	r.progress.Wait()
}
