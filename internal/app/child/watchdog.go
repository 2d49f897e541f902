package child

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// WatchdogCommand is the argument with which the program starts itself as the watchdog.
const WatchdogCommand = "exec-watchdog"

// watchdog is a second process in our process group. It cleans up if we are
// killed. And a signal that reaches it too was sent to the whole group, the
// command included, which Go has no other way to tell.
type watchdog struct {
	cmd       *exec.Cmd
	orders    *json.Encoder
	sightings chan sighting
}

// orders say what to clean up. A zero field changes nothing.
type orders struct {
	PID    int    `json:",omitempty"`
	Folder string `json:",omitempty"`
}

const noProcess = -1

type sighting struct {
	Signal string
	At     time.Time
}

func startWatchdog() (*watchdog, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	w := &watchdog{cmd: exec.Command(self, WatchdogCommand), sightings: make(chan sighting, 64)}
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
	w.orders = json.NewEncoder(in)
	go func() {
		defer close(w.sightings)
		var seen sighting
		for reports := json.NewDecoder(out); reports.Decode(&seen) == nil; {
			w.sightings <- seen
		}
	}()
	return w, nil
}

// tell cannot fail but with a watchdog that was killed, and the command goes on without one.
func (w *watchdog) tell(o orders) { _ = w.orders.Encode(o) }

// saw reports whether the watchdog has just had the same signal.
func (w *watchdog) saw(s os.Signal) bool {
	for timeout := time.After(witnessDelay); ; {
		select {
		case seen, alive := <-w.sightings:
			if !alive || seen.Signal == s.String() && time.Since(seen.At) < 5*witnessDelay {
				return alive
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

// Watch is the watchdog's life. in closes when its parent dies.
func Watch(in io.Reader, out, stderr io.Writer) error {
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 8)
	catchSignals(signals)
	go func() {
		for s := range signals {
			_ = json.NewEncoder(out).Encode(sighting{s.String(), time.Now()}) // the parent may be gone
		}
	}()
	var latest orders
	for parent := json.NewDecoder(in); ; {
		if parent.Decode(&latest) != nil {
			break
		}
	}
	err := os.RemoveAll(latest.Folder)
	if latest.PID > 0 {
		_, _ = fmt.Fprintln(stderr, "osproxy: the proxy was killed, so its command is being stopped")
		if command, err := os.FindProcess(latest.PID); err == nil && command.Signal(syscall.SIGTERM) != nil {
			_ = command.Kill() // Windows has nothing gentler
		}
	}
	return err
}
