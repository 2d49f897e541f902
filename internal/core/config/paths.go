package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
)

// anchorPaths makes relative paths start at dir.
func (c *Config) anchorPaths(dir string, getenv func(string) string) {
	for _, k := range c.keys() {
		if !k.isPath() || k.field.String() == "" {
			continue
		}
		path := expandHome(k.field.String(), getenv)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		k.field.SetString(path)
	}
}

// resolvePaths makes every path absolute, as clients are handed them in other folders.
func (c *Config) resolvePaths(getenv func(string) string) error {
	c.StateDir = cmp.Or(c.StateDir, defaultStateDir(getenv))
	if c.StateDir == "" {
		return &keyError{"state_dir", errors.New("there is no home folder to keep state in: pass --state-dir")}
	}
	// Without a working folder, only a relative path is at fault: opening it will say so.
	dir, _ := filepath.Abs(".")
	c.anchorPaths(dir, getenv)
	return nil
}

func defaultStateDir(getenv func(string) string) string {
	for _, base := range []string{getenv("XDG_STATE_HOME"), getenv("LOCALAPPDATA"), expandHome("~/.local/state", getenv)} {
		if filepath.IsAbs(base) {
			return filepath.Join(base, "osproxy")
		}
	}
	return ""
}

// expandHome does what no shell did for a path in a file or after --flag=.
func expandHome(path string, getenv func(string) string) string {
	home := cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok && home != "" {
		return filepath.Join(home, rest)
	}
	return path
}
