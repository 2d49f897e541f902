//go:build e2e

package exec_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/e2e/harness"
)

// counter prints each signal that it gets, until one is TERM.
const counter = `
import os, signal
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", os.environ["OS_CLIENT_CONFIG_FILE"], flush=True)
while (got := signal.sigwait(watched)) != signal.SIGTERM:
    print(got.name, flush=True)
print("stopped", flush=True)
raise SystemExit(7)`

func nobody() harness.User {
	return harness.User{Name: "nobody", Password: harness.UniqueName("secret")}
}

func await(t *testing.T, p *harness.Process, text string, times int) {
	t.Helper()
	harness.Eventually(t, text, func() bool { return strings.Count(p.Stdout(t), text) >= times })
}

// settle leaves time for the watchdog to start, and for a second copy of a signal to arrive.
func settle() { time.Sleep(600 * time.Millisecond) }

// alsoThroughALauncher runs a test in which the command is sh, and again with sh behind a launcher.
func alsoThroughALauncher(t *testing.T, test func(t *testing.T, s shell, sh ...string)) {
	t.Parallel()
	for name, sh := range map[string][]string{"command": {"exec", "sh", "-c"}, "launcher": {"exec", "env", "tofu", "-c"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, withCloud(t, nobody()).with("PATH="+shellAs(t, "tofu")+":"+os.Getenv("PATH")), sh...)
		})
	}
}

// shellAs returns a folder in which sh has another name.
func shellAs(t testing.TB, name string) (folder string) {
	folder = t.TempDir()
	harness.Check(t, os.Symlink("/bin/sh", filepath.Join(folder, name)))
	return folder
}

func TestEachSignalArrivesOnce(t *testing.T) { alsoThroughALauncher(t, eachSignalArrivesOnce) }

func eachSignalArrivesOnce(t *testing.T, s shell, sh ...string) {
	p := s.start(t, append(sh, `exec /usr/bin/python3 -c "$0"`, counter)...)
	await(t, p, "ready", 1)
	settle()
	harness.Check(t, syscall.Kill(-p.PID(), syscall.SIGINT)) // to the group, as a terminal or a CI runner does
	await(t, p, "SIGINT", 1)
	settle()
	p.Signal(t, syscall.SIGHUP)
	await(t, p, "SIGHUP", 1)
	p.Signal(t, syscall.SIGINT)
	await(t, p, "SIGINT", 2)
	p.Signal(t, syscall.SIGTERM)
	if result := p.Wait(t); result.Code != 7 || !strings.HasSuffix(result.Stdout, "\nSIGINT\nSIGHUP\nSIGINT\nstopped\n") || strings.Count(result.Stdout, "SIGINT") != 2 {
		t.Errorf("exit code %d, want 7, after:\n%s", result.Code, result.Stdout)
	}
}

func TestTheTerminalIsTheCommands(t *testing.T) { alsoThroughALauncher(t, theTerminalIsTheCommands) }

func theTerminalIsTheCommands(t *testing.T, s shell, sh ...string) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	harness.Check(t, err)
	defer keyboard.Close()
	harness.Check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	harness.Check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	harness.Check(t, err)
	defer terminal.Close()

	answer := harness.WriteFile(t, "answer", "")
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), append(sh, `test -t 0 -a -t 1 -a -t 2 && read line </dev/tty && echo "$line" >"$0" && exec sleep 60`, answer)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.env, terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Check(t, cmd.Start())
	_, err = keyboard.WriteString("yes\n")
	harness.Check(t, err)
	harness.Eventually(t, "the typed line", func() bool { return harness.ReadFile(t, answer) == "yes\n" })
	_, err = keyboard.WriteString("\x03")
	harness.Check(t, err)
	if err := cmd.Wait(); err == nil || err.Error() != "signal: interrupt" {
		t.Errorf("after Ctrl-C: %v, want death by SIGINT, as the command's", err)
	}
}

func TestExitStatus(t *testing.T) {
	t.Parallel()
	s := withCloud(t, nobody())
	for want, args := range map[int][]string{
		0: {"true"}, 3: {"sh", "-c", "exit 3"}, 137: {"sh", "-c", "kill -9 $$"},
		126: {s.write(t, "not-executable", "")}, 127: {"osproxy-no-such-command"},
	} {
		if result := s.osproxy(t, append([]string{"exec", "--"}, args...)...); result.Code != want || result.Stdout != "" {
			t.Errorf("%q: exit code %d, want %d\n%s%s", args, result.Code, want, result.Stdout, result.Stderr)
		}
	}
}

func TestKillLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	// This build keeps its files as macOS and Windows do.
	portable := filepath.Join(t.TempDir(), "osproxy")
	harness.Run(t, os.Environ(), "go", "build", "-C", harness.Root(), "-tags=tempfiles", "-o", portable, "./cmd/osproxy").OK(t)

	for _, binary := range []string{harness.Binary(t), portable} {
		user := nobody()
		s := withCloud(t, user)
		start := func() (p *harness.Process, secret, folder string) {
			p = harness.Start(t, s.env, binary, "exec", "python3", "-c", counter)
			await(t, p, "\n", 1)
			private := filepath.Dir(strings.Fields(p.Stdout(t))[1])
			return p, filepath.Join(private, "secure.yaml"), filepath.Dir(private)
		}
		alone, copied, folder := start()
		group, _, abandoned := start()
		if found := secretsIn(t, folder, user.Password); binary != portable && found != nil {
			t.Errorf("a secret is on the disk, in %q", found)
		}
		wantText(t, harness.ReadFile(t, copied), user.Password)

		group.Kill() // with its watchdog
		harness.Eventually(t, "a later run's sweep", func() bool {
			harness.Run(t, s.env, binary, "exec", "true").OK(t)
			_, err := os.Stat(abandoned)
			return err != nil
		})
		wantText(t, harness.ReadFile(t, copied), user.Password) // a live run's files stay
		alone.Signal(t, syscall.SIGKILL)
		await(t, alone, "stopped", 1)
		wantText(t, alone.Wait(t).Stderr, "the proxy was killed")
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("%s is still there", folder)
		}
		if found := secretsIn(t, s.home, user.Password); len(found) != 1 || found[0] != filepath.Join(s.home, ".config/openstack/secure.yaml") {
			t.Errorf("%s: want a secret in secure.yaml alone, found %q", binary, found)
		}
	}
}

// secretsIn lists the files that contain the password or a key.
func secretsIn(t *testing.T, folder, password string) (paths []string) {
	harness.Check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if text := harness.ReadFile(t, path); strings.Contains(text, password) || strings.Contains(text, "PRIVATE KEY") {
				paths = append(paths, path)
			}
		}
		return err
	}))
	return paths
}

func TestAfterCtrlCTheRunWaitsForKeystone(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	for _, secondCtrlC := range []bool{false, true} {
		arrived, answer := make(chan struct{}, 8), make(chan struct{})
		keystone := lab.Forward(t, harness.Keystone)
		front := lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				arrived <- struct{}{}
				select {
				case <-answer:
				case <-t.Context().Done():
				}
			}
			keystone.ServeHTTP(w, r)
		}))
		user := lab.NewUser(t)
		s := withVariables(t, user).with("OS_AUTH_URL=" + harness.WithHost(front, harness.CloudHost) + "/identity/v3")
		p := s.start(t, append([]string{"exec"}, login(user)...)...)
		<-arrived
		settle()
		harness.Check(t, syscall.Kill(-p.PID(), syscall.SIGINT))
		harness.Eventually(t, "the notice", func() bool {
			return strings.Contains(p.Stderr(t), "waiting up to 3 minutes for Keystone") || !p.Running()
		})
		if !p.Running() {
			t.Fatalf("the run did not wait:\n%s", p.Stderr(t))
		}
		if secondCtrlC {
			harness.Check(t, syscall.Kill(-p.PID(), syscall.SIGINT))
		} else {
			close(answer)
		}
		since := time.Now()
		if p.Wait(t).Fails(t); time.Since(since) > auth.AnswerTime/2 {
			t.Errorf("with a second Ctrl-C: %v. The run waited until the answer was lost", secondCtrlC)
		}
	}
}
