//go:build mutation

package lockout

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A mutation takes one rule out of a file.
type mutation struct{ file, old, new string }

// otherRules are those that are no case in decide.go.
var otherRules = []mutation{
	{"decide.go", "held && f.mayTrade", "held && false"},
	{"decide.go", "f.refused && (f.shareSpent || f.left <= 1)", "f.refused && f.shareSpent"},
	{"decide.go", "f.refused && (f.shareSpent || f.left <= 1)", "f.refused && f.left <= 1"},
	{"decide.go", "f.retry && (f.shareSpent || f.left == 1)", "f.retry && f.shareSpent"},
	{"decide.go", "f.retry && (f.shareSpent || f.left == 1)", "f.retry && f.left == 1"},
	{"decide.go", " && !f.arrivedEarly", ""},
	{"decide.go", "t.Reuse || f.throttled || f.lostLately", "t.Reuse || f.throttled"},
	{"decide.go", "t.Reuse || f.throttled || f.lostLately", "t.Reuse || f.lostLately"},
	{"policy.go", "return p.Threshold - 1 }", "return p.Threshold }"},
	{"policy.go", "t.Release == NoRelease && r.proven(t)", "t.Release == NoRelease"},
	{"facts.go", "f.arrivedEarly = f.onlyAttempt && ", "f.arrivedEarly = "},
	{"facts.go", " && followUps < p.share()", ""},
	{"facts.go", "!f.proven || failed > 0 || proofWouldHelp", "failed > 0 || proofWouldHelp"},
	{"facts.go", "!f.proven || failed > 0 || proofWouldHelp", "!f.proven || proofWouldHelp"},
	{"facts.go", "!f.proven || failed > 0 || proofWouldHelp", "!f.proven || failed > 0 || proofWouldHelp && false"},
	{"facts.go", "failed >= p.share() || ", ""},
	{"facts.go", " || failed > 0 && f.left <= 1 && !f.accountBusy", ""},
	{"guesses.go", "case r.user(s) == nil && len(strangers)", "case false && len(strangers)"},
	{"guesses.go", "case groupFull && ", "case false && "},
	{"guesses.go", "case groupFull:", "case false:"},
	{"guesses.go", "user.Offered = now", "_ = user"},
	{"record.go", "!a.Pending && a.Ended.Before(user.Reset)", "a.Ended.Before(user.Reset)"},
	{"accounts.go", "return same || !known", "return same && known"},
	{"accounts.go", "return user == nil || user.Reset.IsZero()", "return false"},
	{"outcome.go", "case 400, 404, 405, 413:", "case 400, 404, 405, 413, 503:"},
	{"outcome.go", `case grant.User.ID == "":`, "case false:"},
	{"outcome.go", `case grant.Trustee != "" && `, "case false && "},
	{"settle.go", "user := r.confirm(who, began)\n\tr.attach", "user := r.confirm(who, r.Tick(now))\n\tr.attach"},
	{"settle.go", "r.user(t.Spelling).Proven = \"\"", "_ = t"},
	{"settle.go", "return user.goesBy(guess.Spelling) || ", "return "},
	{"settle.go", "Pending = !dropLate", "Pending = dropLate || true"},
	{"sweep.go", "a.inFlight() && now.After(a.Lease)", "false"},
	{"sweep.go", "\tr.followClockBack(now)\n", ""},
	{"sweep.go", "\tp.mergeStrangers(r, now)\n", ""},
	{"copies.go", "if a.checkedBy(sent) {", "if true {"},
	{"copies.go", "if a.checkedBy(sent) {", "if false {"},
}

func read(t *testing.T, file string) string {
	t.Helper()
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(source)
}

// TestRemovingAnyRuleFailsATest compiles the package once for each rule, without it.
func TestRemovingAnyRuleFailsATest(t *testing.T) {
	var mutations []mutation
	lines := strings.SplitAfter(read(t, "decide.go"), "\n")
	for i, line := range lines {
		if condition, isRule := strings.CutPrefix(line, "\tcase "); isRule {
			// The line before tells two equal rules apart.
			mutations = append(mutations, mutation{"decide.go", lines[i-1] + line, lines[i-1] + "\tcase false && " + condition})
		}
	}
	for i, m := range append(mutations, otherRules...) {
		t.Run(fmt.Sprint(m.file, "-", i), m.expectFailure)
	}
}

func (m mutation) expectFailure(t *testing.T) {
	source, dir := read(t, m.file), t.TempDir()
	if strings.Count(source, m.old) != 1 {
		t.Fatalf("%s does not hold %q exactly once", m.file, m.old)
	}
	mutant, overlay := filepath.Join(dir, m.file), filepath.Join(dir, "overlay.json")
	for path, content := range map[string]string{
		mutant:  strings.Replace(source, m.old, m.new, 1),
		overlay: fmt.Sprintf(`{"Replace": {%q: %q}}`, m.file, mutant),
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	output, _ := exec.Command("go", "test", "-vet=off", "-failfast", "-overlay", overlay, ".").CombinedOutput()
	failed := regexp.MustCompile(`--- FAIL: (\S+)`).FindAllSubmatch(output, -1)
	if len(failed) == 0 {
		t.Fatalf("no test fails when %q becomes %q:\n%s", m.old, m.new, output)
	}
	t.Logf("%q: %s", m.new, failed[len(failed)-1][1])
}
