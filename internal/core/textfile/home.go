package textfile

import (
	"cmp"
	"path/filepath"
	"strings"
)

// Home returns the user's home folder, or nothing.
func Home(getenv func(string) string) string {
	return cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
}

// ExpandHome replaces a leading ~/, which no shell does for a path in a file or after --flag=.
func ExpandHome(path string, getenv func(string) string) string {
	path = strings.TrimSpace(path)
	rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/")
	if !ok || Home(getenv) == "" {
		return path
	}
	return filepath.Join(Home(getenv), rest)
}
