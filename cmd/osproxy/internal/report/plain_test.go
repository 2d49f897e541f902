package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

func TestMarkdownHasOthersTextOnlyAsCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "run.md", fivePerSecond)
		r.play(exchange{method: "POST", path: "/v2.0/ports", status: 201, body: "{\"id\": \"1\", \"name\": \"`|<u>@all\\n# [a](b)\"}"})
		r.SetTunnelled([]string{"https://<u>*a*"})
		wantTexts(t, r.finish(), "### `osproxy exec -- tofu`\n\n1 request: none waited", `https\://\<u\>\*a\*,`,
			"\n\n#### Created\n\n| Service | Kind | Count | Names |\n| --- | --- | --: | --- |\n| `network` | `ports` | 1 | `\\x60\\x7c<u>@all\\n# [a](b)` |\n")
	})
}

func TestAJobsSummaryIsAddedTo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "step_summary_1")
	t.Setenv("GITHUB_STEP_SUMMARY", path)
	must(t, os.WriteFile(path, []byte("earlier"), 0o600))
	for range 2 {
		must(t, newRig(t, path).Finish())
	}
	if got, _ := os.ReadFile(path); !strings.HasPrefix(string(got), "earlier\n### ") || strings.Count(string(got), "\n### ") != 2 {
		t.Errorf("got %q", got)
	}

	t.Setenv("GITHUB_STEP_SUMMARY", filepath.Join(path, "below"))
	_, err := Start(Options{Report: filepath.Join(path, "below"), Command: []string{"tofu"}})
	wantTexts(t, fmt.Sprint(err), "cannot write")
}

func TestALongTableIsCutShort(t *testing.T) {
	for _, form := range []string{asTable, "run.md"} {
		r := newRig(t, form)
		for i := range briefRows + 2 {
			r.play(exchange{path: fmt.Sprint("/v2.0/things", i)})
		}
		if got := r.finish(); strings.Count(got, "/things") != briefRows || !strings.Contains(got, "\nand 2 more,") {
			t.Errorf("got:\n%s", got)
		}
	}
}
