package child

import (
	"os"
	"syscall"
)

func passedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// sharesGroup is always true: the console sends its events to every process on it.
func sharesGroup(int) bool { return true }
