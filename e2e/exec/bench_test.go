//go:build e2e

package exec_test

import (
	"os/exec"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// BenchmarkExec reports what exec adds to a command, from its start to its exit.
func BenchmarkExec(b *testing.B) {
	for name, s := range map[string]shell{
		"variables":   newShell(b, harness.BareEnv(b)).with("OS_AUTH_URL="+harness.FindLab(b).AuthURL, "OS_CACERT="+harness.FindLab(b).CAFile),
		"clouds.yaml": withCloud(b, nobody()),
	} {
		timed := func(args ...string) time.Duration {
			cmd, start := exec.Command(args[0], args[1:]...), time.Now()
			cmd.Env, cmd.Dir = s.env, s.home
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			return time.Since(start)
		}
		binary := harness.Binary(b)
		b.Run(name, func(b *testing.B) {
			var added time.Duration
			for b.Loop() {
				added += timed(binary, "exec", "--", "true") - timed("true")
			}
			b.ReportMetric(added.Seconds()*1000/float64(b.N), "added-ms/op")
		})
	}
}
