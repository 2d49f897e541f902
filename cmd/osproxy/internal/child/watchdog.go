package child

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// WatchdogCommand is the argument with which the program starts itself as the watchdog.
const WatchdogCommand = "exec-watchdog"

// watchdog is a second process in our process group. It cleans up if we are
// killed. And a signal that reaches it too was sent to the whole group, the
// command included, which Go has no other way to tell.
type watchdog struct {
	cmd     *exec.Cmd
	stdin   *jsontext.Encoder
	reports chan signalReport
}

// cleanup says what to remove or stop. A zero field changes nothing.
type cleanup struct {
	PID    int    `json:",omitzero"`
	Folder string `json:",omitzero"`
	Notice string `json:",omitzero"`
}

const noProcess = -1

type signalReport struct {
	Signal string
	At     time.Time
}

func startWatchdog() (*watchdog, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	w := &watchdog{cmd: exec.Command(self, WatchdogCommand), reports: make(chan signalReport, 64)}
	w.cmd.Stderr = os.Stderr
	in, err := w.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := w.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	w.stdin = jsontext.NewEncoder(in)
	go func() {
		defer close(w.reports)
		var seen signalReport
		stdout := jsontext.NewDecoder(out)
		for json.UnmarshalDecode(stdout, &seen) == nil {
			w.reports <- seen
		}
	}()
	return w, nil
}

// tell fails only if the watchdog was killed. The command then goes on without one.
func (w *watchdog) tell(c cleanup) { _ = json.MarshalEncode(w.stdin, c) }

// saw reports whether the watchdog has just had the same signal.
func (w *watchdog) saw(s os.Signal) bool {
	for timeout := time.After(reportDelay); ; {
		select {
		case seen, alive := <-w.reports:
			if !alive {
				return false
			}
			if seen.Signal == s.String() && time.Since(seen.At) < 5*reportDelay {
				return true
			}
		case <-timeout:
			return false
		}
	}
}

func (w *watchdog) stop() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait() // says that it was killed
}

// Watch is the watchdog's main function. in closes when its parent dies.
func Watch(in io.Reader, out, stderr io.Writer) error {
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 8)
	catchSignals(signals)
	go func() {
		for s := range signals {
			_ = json.MarshalWrite(out, signalReport{s.String(), time.Now()}) // the parent may be gone
		}
	}()
	var latest cleanup
	parent := jsontext.NewDecoder(in)
	for json.UnmarshalDecode(parent, &latest) == nil {
		continue // only the last message before the parent's end counts
	}
	err := os.RemoveAll(latest.Folder)
	if latest.PID > 0 {
		_, _ = fmt.Fprintln(stderr, latest.Notice)
		if command, err := os.FindProcess(latest.PID); err == nil && command.Signal(syscall.SIGTERM) != nil {
			_ = command.Kill() // Windows has nothing gentler
		}
	}
	return err
}
