package server

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// softLimit leaves room, within 128 MiB, for the program's own code.
	softLimit = 100 << 20
	// mostInUse is as much as fits softLimit without keeping the collector busy.
	mostInUse = 80 << 20
)

// LimitMemory keeps the process small for as long as it has little in use, and never returns.
// Left alone, the collector lets garbage, above all that of password hashes, take twice as
// much again: 162 MiB at worst in e2e/hostile. A fixed limit would slow a large gateway down,
// so what is in use past mostInUse gets the collector's usual room.
func LimitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for ; ; time.Sleep(time.Second) {
		metrics.Read(samples)
		inUse := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		debug.SetMemoryLimit(softLimit + 2*max(0, inUse-mostInUse))
	}
}
