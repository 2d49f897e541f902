package child

import (
	"os"
	"syscall"
)

func passedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// sharesGroup is always true: the console sends its events to every process on it.
func sharesGroup(int) bool { return true }

// Become runs a program to its end, since Windows cannot put one in the place of this process.
func Become(args, environ []string) (Status, error) {
	cmd := command(args, environ)
	catchSignals(make(chan os.Signal, 1))
	if err := cmd.Run(); cmd.ProcessState == nil {
		return notStarted(err), err
	}
	return Status{Code: cmd.ProcessState.ExitCode()}, nil
}

// A symbolic link needs a privilege, and a hard one to a running program cannot be removed.
func linkProgram(program, path string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	return os.WriteFile(path+".exe", content, 0o755)
}

// isOwn is always true: each user has a temporary folder of their own.
func isOwn(os.FileInfo) bool { return true }
