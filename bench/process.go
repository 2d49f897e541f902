//go:build bench && linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/osproxy/osproxy/internal/testkit/freeport"
)

// process is a server that runs until its scenario ends.
type process struct {
	cmd *exec.Cmd
	log string
}

// reserveCore moves this program, and so all that it starts, off the last core, and returns that.
func reserveCore() (string, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return "", err
	}
	var cores []string
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	last := len(cores) - 1
	if last == 0 {
		return "", errors.New("it takes two cores: one for the proxy and one for the load")
	}
	err := exec.Command("taskset", "-a", "-p", "-c", strings.Join(cores[:last], ","), strconv.Itoa(os.Getpid())).Run()
	return cores[last], err
}

func describeMachine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	model := "unknown CPU"
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); found != nil {
		model = string(found[1])
	}
	load, _ := os.ReadFile("/proc/loadavg")
	return fmt.Sprintf("%s, %d cores, load %.4s before the run", model, strings.Count(string(info), "processor\t"), load)
}

// freeAddress reserves a port until stopAll.
func (b *bench) freeAddress() (string, error) {
	port, err := freeport.Reserve()
	if err != nil {
		return "", err
	}
	b.ports = append(b.ports, port)
	return port.Address, nil
}

// start runs a command with an empty home, and waits until it listens at address.
func (b *bench) start(address string, command ...string) (*process, error) {
	home, err := os.MkdirTemp(b.dir, "home")
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(command[0], command[1:]...), log: filepath.Join(home, "log")}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = home, log, log
	p.cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	b.started = append(b.started, p)
	for range 400 {
		if conn, err := net.Dial("tcp", address); err == nil {
			return p, conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil, p.explain(fmt.Errorf("%q does not listen", command))
}

func (b *bench) stopAll() {
	for _, p := range b.started {
		_ = p.cmd.Process.Kill() // it may have ended by itself
		_ = p.cmd.Wait()
	}
	for _, port := range b.ports {
		_ = port.Close() // nothing was sent
	}
	b.started, b.ports = nil, nil
}

// explain adds the end of the process's log to an error.
func (p *process) explain(err error) error {
	log, _ := os.ReadFile(p.log)
	return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-2000):])
}

// proc reads a file that exists until stopAll, even if the process has died.
func (p *process) proc(file string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	return string(content)
}

// cpu is user and system time so far, in all threads.
func (p *process) cpu() time.Duration {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on Linux
	_, afterName, _ := strings.Cut(p.proc("stat"), ") ")
	fields := strings.Fields(afterName)
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * tick
}

// mebibytes reads VmRSS or VmHWM.
func (p *process) mebibytes(field string) float64 {
	return numberAfter(p.proc("status"), field+":") / 1024
}

// numberAfter finds the number that follows label in a report, or 0.
func numberAfter(report, label string) (number float64) {
	_, rest, _ := strings.Cut(report, label)
	_, _ = fmt.Sscan(rest, &number)
	return number
}
