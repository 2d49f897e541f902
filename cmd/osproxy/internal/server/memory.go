package server

import (
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// softLimit leaves room, within 128 MiB, for the program's own code.
	softLimit = 100 << 20
	// mostInUse is as much as fits softLimit without keeping the collector busy.
	mostInUse = 72 << 20
)

// LimitMemory keeps the process small for as long as it has little in use, and never returns.
// Left alone, the collector lets garbage, above all that of password hashes, take twice as
// much again: 162 MiB at worst in e2e/hostile. A fixed limit would slow a large gateway down.
func LimitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for ; ; time.Sleep(time.Second) {
		metrics.Read(inUse)
		if inUse[0].Value.Uint64()+inUse[1].Value.Uint64() <= mostInUse {
			debug.SetMemoryLimit(softLimit)
		} else {
			debug.SetMemoryLimit(math.MaxInt64)
		}
	}
}
