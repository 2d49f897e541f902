package textfile

import (
	"fmt"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

func TestAliasesAndMergeKeysAreWrittenOut(t *testing.T) {
	for text, want := range map[string]string{
		"{a: &a 0123, b: *a}":                                   "{a: 0123, b: 0123}",
		"{a: &a {x: 1, z: 2}, b: {<<: *a, x: 3}}":               "{a: {x: 1, z: 2}, b: {x: 3, z: 2}}",
		"{a: &a {x: 1}, b: &b {x: 2, z: 2}, c: {<<: [*a, *b]}}": "{a: {x: 1}, b: {x: 2, z: 2}, c: {x: 1, z: 2}}",
		"---\n{a: 1, a: 2}\n---\n# the end\n":                   "{a: 1, a: 2}",
	} {
		root, err := ParseYAML([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, _ := yaml.Marshal(root); strings.TrimSpace(string(got)) != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if root, err := ParseYAML([]byte("# nothing\n")); root != nil || err != nil {
		t.Errorf("an empty file: got %v, %v", root, err)
	}
}

func TestBadYAMLIsExplained(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for text, want := range map[string]string{
		laughs:          "aliases",
		"a: &a {b: *a}": "aliases",
		"[&a " + strings.Repeat("x", 1<<19) + strings.Repeat(", *a", 100) + "]": "aliases",
		"password: *hunter2": "put it in quotes",
		"```yaml\na: 1\n```": "remove the ```",
		"a:\n\tb: 1":         "not tabs",
		"a: 1\n---\na: 2":    "line 2: a second document",
	} {
		if _, err := ParseYAML([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}
