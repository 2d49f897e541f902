package doctor

import (
	"fmt"
	"io"
	"time"

	"github.com/osproxy/osproxy/internal/redact"
)

type verdict string

const (
	passed  verdict = "ok"
	skipped verdict = "skip"
	warned  verdict = "warn"
	failed  verdict = "FAIL"
)

// finding is the outcome of one check.
type finding struct {
	verdict verdict
	detail  string
	fix     string // empty if detail contains it
}

func success(detail string) finding { return finding{verdict: passed, detail: detail} }

func failure(err error) finding { return finding{verdict: failed, detail: err.Error()} }

// expiring is ok, or a warning for a certificate near its end.
func expiring(detail string, expiry time.Time) finding {
	if expiry.IsZero() {
		return success(detail)
	}
	detail += ", certificate valid until " + expiry.Format(time.DateOnly)
	if time.Until(expiry) < 7*24*time.Hour {
		return finding{warned, detail, "renew the certificate"}
	}
	return success(detail)
}

// report prints findings as they come.
type report struct {
	out      io.Writer
	failures int
}

// add prints a finding, and says whether the checks that depend on it may run.
func (r *report) add(subject string, f finding) bool {
	_, _ = fmt.Fprintf(r.out, "%-4s  %s: %s\n", f.verdict, redact.Printable(subject), redact.Printable(f.detail))
	if f.fix != "" {
		_, _ = fmt.Fprintf(r.out, "      fix: %s\n", redact.Printable(f.fix))
	}
	if f.verdict == failed {
		r.failures++
	}
	return f.verdict == passed || f.verdict == warned
}
