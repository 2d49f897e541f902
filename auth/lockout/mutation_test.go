//go:build mutation

package lockout

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var killers = flag.String("killers", "", "the tests that must notice each mutation, such as Model")

// A mutation takes one rule out of a file.
type mutation struct{ file, old, new string }

// otherRules are those that are no case in decide.go.
var otherRules = []mutation{
	{"decide.go", "!= AlreadyRefused && f.mayTrade", "!= AlreadyRefused && false"},
	{"decide.go", "f.refused && (f.shareSpent || f.left <= 1)", "f.refused && f.shareSpent"},
	{"decide.go", "f.refused && (f.shareSpent || f.left <= 1)", "f.refused && f.left <= 1"},
	{"decide.go", "f.retry && (f.shareSpent || f.left == 1)", "f.retry && f.shareSpent"},
	{"decide.go", "f.retry && (f.shareSpent || f.left == 1)", "f.retry && f.left == 1"},
	{"decide.go", " && !f.arrivedEarly", ""},
	{"decide.go", "f.mayTrade && t.Reuse", "f.mayTrade && (t.Reuse || f.lostAnswer)"},
	{"decide.go", "f.mayTrade && t.Reuse", "f.mayTrade && (t.Reuse || f.throttled)"},
	{"decide.go", "(f.lostAnswer || f.left == 1)", "f.lostAnswer"},
	{"decide.go", "(f.lostAnswer || f.left == 1)", "f.left == 1"},
	{"decide.go", ", waivesLate: f.lateFillsBudget", ""},
	{"decide.go", "waivesLate: f.lateFillsBudget", "waivesLate: true"},
	{"policy.go", "r.tickPastElsewhere(now)", "r.Tick(now)"},
	{"facts.go", "faults = own", "_ = own"},
	{"facts.go", "faults = own", "faults = nil"},
	{"facts.go", "if f.proven && now.Sub", "if false && now.Sub"},
	{"facts.go", " && now.Sub(r.user(t.Spelling).Accepted) < sideBySideTime", ""},
	{"facts.go", " && len(own) < p.share()", ""},
	{"facts.go", "a.inFlight() && a.Process == t.Process", "false"},
	{"facts.go", "range r.all() {", "range r.all()[:1] {"},
	{"facts.go", "home.spentIn(r.all(), user.byID())", "r.spent(t.Spelling)"},
	{"facts.go", " || home != r && r.waivesProof(user, t.Spelling)", ""},
	{"elsewhere.go", "r.spentIn(r.all(), s)", "r.spentIn(r.all()[:1], s)"},
	{"elsewhere.go", "a.endedBefore(restarted) || ", ""},
	{"elsewhere.go", "a.endedBefore(restarted)", "a.Ended.Before(restarted)"},
	{"elsewhere.go", " || r.waivesAttempt(a, s)", ""},
	{"elsewhere.go", " || !r.maybeSame(a.Spelling, s)", ""},
	{"elsewhere.go", "a.Lost && !a.Ended.Before(restarted)", "a.Lost || false"},
	{"elsewhere.go", "w.Attempts && a.At.Before(w.At)", "w.Attempts"},
	{"elsewhere.go", "w.Attempts && a.At.Before(w.At)", "a.At.Before(w.At)"},
	{"elsewhere.go", "theirs.Accepted.Before(w.At) && ", ""},
	{"elsewhere.go", "return !seen[a.ID]", "return false"},
	{"guesses.go", "if !t.Authenticated {", "if true {"},
	{"guesses.go", "if !t.Authenticated && ", "if "},
	{"record.go", "stamp := past", "stamp := r.Tick(now)"},
	{"settle.go", ">= maxSpent {", ">= 3 {"},
	{"settle.go", "if began.waivesLate {", "if false {"},
	{"sweep.go", "forget = forget && !slices.ContainsFunc(each.Attempts", "forget = forget && !slices.ContainsFunc(r.Attempts"},
	{"sweep.go", "return w.At.After(now)", "return false"},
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
	{"record.go", "!a.Pending && a.Ended.Before(stamp)", "a.Ended.Before(stamp)"},
	{"accounts.go", "return same || !known", "return same && known"},
	{"accounts.go", "return user == nil || user.Reset.IsZero()", "return false"},
	{"outcome.go", "case 400, 404, 405, 413:", "case 400, 404, 405, 413, 503:"},
	{"outcome.go", `case grant.User.ID == "":`, "case false:"},
	{"outcome.go", `case grant.Trustee != "" && `, "case false && "},
	{"settle.go", "user := r.confirm(who, began.Stamp)", "user := r.confirm(who, r.Tick(now))"},
	{"settle.go", "r.dropProof(r.user(t.Spelling), now)", "_ = t"},
	{"settle.go", "return user.goesBy(guess.Spelling) || ", "return "},
	{"settle.go", "Pending = !began.waivesLate", "Pending = true"},
	{"sweep.go", "a.inFlight() && now.After(a.AliveUntil)", "false"},
	{"sweep.go", "\tr.followClockBack(now)\n", ""},
	{"sweep.go", "\tp.mergeStrangers(r, now)\n", ""},
	{"copies.go", "if a.checkedBy(sent) {", "if true {"},
	{"copies.go", "if a.checkedBy(sent) {", "if false {"},
}

// callersRules are kept by package auth, whose own tests must notice.
var callersRules = []mutation{
	{"../steps.go", "err == nil && !lockout.Overtaken(f.ruled.elsewhere, current)", "err == nil || current == nil"},
	{"../ask.go", "offline || unread != nil", "offline"},
	{"../trade.go", "f.noteAddress(ctx)", ""},
	{"../trade.go", "f.ruled = f.locate(ctx)", ""},
	{"../send.go", "g.witnesses.byCredential.Delete(f.credential)", ""},
	{"../guard.go", "g.learnURLs(ctx, answer)", ""},
	{"../cloud.go", "r.Threshold = lowest(r.Threshold, unstored)", "r.Threshold = max(r.Threshold, unstored)"},
	{"../cloud.go", "r.Threshold = lowest(r.Threshold, last.Threshold)", ""},
	{"../cloud.go", "c.unstored = 0", ""},
	{"../cloud.go", "!slices.Contains(listed, c.name) || ", ""},
	{"../cloud.go", "range record.OtherURLs", "range record.OtherURLs[:0]"},
	{"../cloud_view.go", "lowest(view.thresholdElsewhere, theirs.Threshold)", "0 * theirs.Threshold"},
	{"../cloud_view.go", "append(oldSpellings(v.name), v.OtherURLs...)", "v.OtherURLs"},
	{"../cloud_view.go", "if i >= knownHere {", "if false && i >= knownHere {"},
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
	for _, m := range slices.Concat(mutations, otherRules, callersRules) {
		t.Run(filepath.Base(m.file)+" "+strings.Join(strings.Fields(m.old[strings.LastIndex(m.old, "\n\tcase")+1:]), " "), m.expectFailure)
	}
}

func (m mutation) expectFailure(t *testing.T) {
	source, dir := read(t, m.file), t.TempDir()
	if strings.Count(source, m.old) != 1 {
		t.Fatalf("%s does not have %q exactly once", m.file, m.old)
	}
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	for path, content := range map[string]string{
		mutant:  strings.Replace(source, m.old, m.new, 1),
		overlay: fmt.Sprintf(`{"Replace": {%q: %q}}`, m.file, mutant),
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	output, _ := exec.Command("go", "test", "-vet=off", "-failfast", "-timeout=3m", "-run", *killers, "-overlay", overlay, filepath.Dir(m.file)).CombinedOutput()
	failed := regexp.MustCompile(`--- FAIL: (\S+)`).FindAllSubmatch(output, -1)
	if len(failed) == 0 {
		t.Fatalf("no test fails when %q becomes %q:\n%s", m.old, m.new, output)
	}
	t.Logf("%q: %s", m.new, failed[len(failed)-1][1])
}
