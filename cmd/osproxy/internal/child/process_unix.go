//go:build unix

package child

import (
	"os"
	"syscall"
)

func passedSignals() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
}

// sharesGroup is false for a command that left our process group, as an interactive shell does.
func sharesGroup(pid int) bool {
	group, err := syscall.Getpgid(pid)
	return err == nil && group == syscall.Getpgrp()
}

// Become puts a program in the place of this process. It returns only if that cannot start.
func Become(args, environ []string) (Status, error) {
	err := syscall.Exec(args[0], args, environ)
	return notStarted(err), &os.PathError{Op: "exec", Path: args[0], Err: err}
}

// A link, unlike a script, needs no shell, which would drop variables such as TF_VAR_a-b, and works where TMPDIR is noexec.
func linkProgram(program, path string) error { return os.Symlink(program, path) }

func isOwn(file os.FileInfo) bool {
	stat, ok := file.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}
