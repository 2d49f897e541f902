package main

import (
	"go/build"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/osproxy/osproxy/"

// layers are those of docs/architecture.md, lowest first.
var layers = [][]string{
	{"metrics"},
	{"internal"},
	{"auth/keystone", "auth/lockout"},
	{"auth"},
	{"proxy"},
	{"cmd"},
}

func layerOf(folder string) int {
	return slices.IndexFunc(layers, func(roots []string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(folder+"/", root+"/") })
	})
}

// eachImport visits the imports of every package that is part of the program.
func eachImport(t *testing.T, visit func(folder, imported string)) {
	folders := []string{"cmd/osproxy"}
	for i := 0; i < len(folders); i++ {
		found, err := build.ImportDir(filepath.Join("../..", folders[i]), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range found.Imports {
			visit(folders[i], imported)
			if folder, ours := strings.CutPrefix(imported, module); ours && !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
}

func TestNothingImportsAHigherLayer(t *testing.T) {
	eachImport(t, func(folder, imported string) {
		if other, ours := strings.CutPrefix(imported, module); ours && layerOf(other) > layerOf(folder) {
			t.Errorf("%s imports %s", folder, other)
		}
	})
}

// Templates call methods by name, so the linker keeps every method of every
// type. That doubles the program, and adds a third to its idle memory.
func TestNoTemplatesAreLinked(t *testing.T) {
	eachImport(t, func(folder, imported string) {
		if imported == "text/template" || imported == "html/template" {
			t.Errorf("%s imports %s", folder, imported)
		}
	})
}
