// Package child runs a command as if nothing stood between it and its caller:
// with the same terminal, signals and exit status. It also gives the command
// files that end with this process.
package child

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Exit statuses of a command that did not start, as in a shell.
const (
	CannotRun = 126
	NotFound  = 127
)

// reportDelay is how long the watchdog may take to report a signal.
const reportDelay = 200 * time.Millisecond

// Status is how a command ended.
type Status struct {
	Code   int            // 128 + Signal after a signal
	Signal syscall.Signal // that killed it, or 0
}

// Options is what a Child needs.
type Options struct {
	// SpareFolder takes the command's files if no temporary folder can, as in a pod with a read-only root.
	SpareFolder string
	// KillNotice is the line for standard error if this process is killed while the command runs.
	KillNotice string
}

// Child is one command, and what it must not outlive.
type Child struct {
	Folder
	inUse    *flock.Flock
	secrets  secrets
	watchdog *watchdog
	signals  chan os.Signal
}

// New prepares for a command. The program must answer WatchdogCommand with Watch.
func New(o Options) (*Child, error) {
	dog, err := startWatchdog()
	if err != nil {
		return nil, err
	}
	folder, inUse, err := newFolder(append(temporaryFolders(), o.SpareFolder))
	if err != nil {
		dog.stop()
		return nil, err
	}
	dog.tell(cleanup{Folder: string(folder), Notice: o.KillNotice})
	return &Child{Folder: folder, inUse: inUse, watchdog: dog, signals: make(chan os.Signal, 8)}, nil
}

// WriteCopy makes a file that stands for original, under that name. Only this user can read it, unless any
// user can read the original: a client under sudo that could not would go on to another clouds.yaml.
func (c *Child) WriteCopy(original, name string, content []byte) (path string, err error) {
	name = filepath.Join("copies", name)
	if readableByAll(original) {
		return c.Write(name, content)
	}
	if path, err = c.prepare(name); err != nil {
		return "", err
	}
	return path, c.secrets.write(path, content)
}

// Run runs the command to its end. Signals stay caught until Close, so that the caller can finish its work.
func (c *Child) Run(args, environ []string) (Status, error) {
	cmd := command(args, environ)
	catchSignals(c.signals)
	// A closed standard error must not end the proxy. Ignoring the signal would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := cmd.Start(); err != nil {
		return notStarted(err), err
	}
	c.watchdog.tell(cleanup{PID: cmd.Process.Pid})
	defer c.watchdog.tell(cleanup{PID: noProcess})

	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case received := <-c.signals:
			// Ctrl-C reaches the command too, and at a second one Terraform quits without saving its state.
			if !sharesGroup(cmd.Process.Pid) || !c.watchdog.saw(received) {
				_ = cmd.Process.Signal(received) // it may have ended
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return Status{Code: 1}, err
			}
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return Status{128 + int(status.Signal()), status.Signal()}, nil
			}
			return Status{Code: cmd.ProcessState.ExitCode()}, nil
		}
	}
}

func command(args, environ []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environ, os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func notStarted(err error) Status {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Status{Code: NotFound}
	}
	return Status{Code: CannotRun}
}

// NextSignal delivers the signals that arrive from now on, once the command has ended.
func (c *Child) NextSignal() <-chan os.Signal {
	for len(c.signals) > 0 {
		<-c.signals // it was meant for the command
	}
	return c.signals
}

// Close removes the files.
func (c *Child) Close() error {
	err := errors.Join(c.secrets.close(), remove(c.inUse))
	c.watchdog.stop()
	signal.Stop(c.signals)
	return err
}

// Raise ends this process by the signal that killed the command, if it can: a
// shell only leaves a loop on Ctrl-C if its child died of it.
func (s Status) Raise() {
	if s.Signal != syscall.SIGINT && s.Signal != syscall.SIGTERM && s.Signal != syscall.SIGHUP {
		return
	}
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(s.Signal) == nil {
		time.Sleep(reportDelay) // delivery is not instant
	}
}

func catchSignals(into chan<- os.Signal) {
	for _, s := range passedSignals() {
		if !signal.Ignored(s) { // under nohup, the command must inherit that
			signal.Notify(into, s)
		}
	}
}
