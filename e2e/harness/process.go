//go:build e2e

package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test started. It is killed when the test ends.
type Process struct {
	cmd  *exec.Cmd
	dir  string
	done chan struct{}
}

// Result is what a program left behind.
type Result struct {
	Command        string
	Code           int // -1 after a signal
	Stdout, Stderr string
}

// Start runs a program in an empty folder, with env as its whole environment.
func Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{cmd: exec.Command(program, args...), dir: t.TempDir(), done: make(chan struct{})}
	stdout, err := os.Create(filepath.Join(p.dir, "stdout"))
	Check(t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(p.dir, "stderr"))
	Check(t, err)
	defer stderr.Close()
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = env, t.TempDir(), stdout, stderr
	// The group takes the program's children with it; the signal covers a test that times out.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	Check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code tells
		close(p.done)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Run starts a program and waits for it.
func Run(t testing.TB, env []string, program string, args ...string) Result {
	t.Helper()
	return Start(t, env, program, args...).Wait(t)
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the program has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal signals the program alone.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	Check(t, p.cmd.Process.Signal(signal))
}

// Kill is kill -9, for the program and its children.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // it may just have ended
		<-p.done
	}
}

// Stdout is what the program has printed so far.
func (p *Process) Stdout(t testing.TB) string { return ReadFile(t, filepath.Join(p.dir, "stdout")) }

// Stderr is what the program has logged so far.
func (p *Process) Stderr(t testing.TB) string { return ReadFile(t, filepath.Join(p.dir, "stderr")) }

// Wait awaits the program's end.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	command := strings.Join(p.cmd.Args, " ")
	select {
	case <-p.done:
	case <-time.After(2 * hangTimeout):
		t.Fatalf("%s does not end:\n%s\n%s", command, tail(p.Stdout(t)), tail(p.Stderr(t)))
	}
	return Result{command, p.cmd.ProcessState.ExitCode(), p.Stdout(t), p.Stderr(t)}
}

// OK returns the standard output of a program that must have exited with 0.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("%s: exit code %d\n%s\n%s", r.Command, r.Code, tail(r.Stdout), tail(r.Stderr))
	}
	return r.Stdout
}

// Fails ends the test unless the program failed, and printed each of texts.
// Runs of white space count as one, since programs wrap their errors.
func (r Result) Fails(t testing.TB, texts ...string) {
	t.Helper()
	output := strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " ")
	if r.Code == 0 {
		t.Fatalf("%s succeeded, want a failure:\n%s", r.Command, tail(output))
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Fatalf("%s failed without %q:\n%s", r.Command, text, tail(output))
		}
	}
}

func tail(output string) string { return output[max(0, len(output)-4000):] }
