package intercept

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/textfile"
)

// A discovered Keystone is remembered in the state folder, so that later runs
// guard it even when it is too slow to answer discovery.
const (
	keystoneHeader   = "# osproxy discovered Keystone, format 1\n"
	keystoneLifetime = 30 * 24 * time.Hour
)

func (s *Server) keystoneFile(at origin) string {
	return filepath.Join(s.options.Config.StateDir, "discovered", url.QueryEscape(at.String()))
}

// rememberKeystone may fail, as on a read-only folder: the next run then has only discovery.
func (s *Server) rememberKeystone(at origin, path string) {
	file := s.keystoneFile(at)
	if os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = textfile.Write(file, []byte(keystoneHeader+path), 0o600)
		_ = os.Chtimes(file, time.Time{}, time.Now()) // Write leaves a file that is unchanged alone
	}
}

// recallKeystone returns the path at which an earlier run found Keystone on an origin.
func (s *Server) recallKeystone(at origin) (path string, found bool) {
	file := s.keystoneFile(at)
	if info, err := os.Stat(file); err != nil || time.Since(info.ModTime()) > keystoneLifetime {
		return "", false
	}
	text, _ := textfile.Read(file)
	path, found = strings.CutPrefix(string(text), keystoneHeader)
	return path, found && slices.Contains(keystonePaths, path)
}
