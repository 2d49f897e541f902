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

// Locate returns the file that a setting names, with a relative path starting at dir.
// Terraform's users put PEM text where a file's name would be, which stays as it is.
func Locate(setting, dir string, getenv func(string) string) string {
	if strings.Contains(setting, "-----BEGIN") {
		return setting
	}
	path := ExpandHome(setting, getenv)
	if path == "" || dir == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
