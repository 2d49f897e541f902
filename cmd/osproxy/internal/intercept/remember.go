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

const (
	keystoneHeader   = "# osproxy discovered Keystone, format 1\n"
	keystoneLifetime = 30 * 24 * time.Hour
	confirmAfter     = 24 * time.Hour
)

// keystoneFolder has a file for each origin at which a run has found Keystone. Its time is that of the last confirmation.
type keystoneFolder string

func (f keystoneFolder) file(base string) string {
	return filepath.Join(string(f), url.QueryEscape(base))
}

// remember may fail, as on a read-only folder: the next run then has only discovery.
func (f keystoneFolder) remember(base, path string) {
	if os.MkdirAll(string(f), 0o700) != nil {
		return
	}
	_ = textfile.Write(f.file(base), []byte(keystoneHeader+path), 0o600)
	_ = os.Chtimes(f.file(base), time.Time{}, time.Now()) // Write leaves a file that is unchanged alone
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keystoneLifetime {
			_ = os.Remove(filepath.Join(string(f), entry.Name()))
		}
	}
}

// recall returns the path at which Keystone was found on an origin, and how long ago.
func (f keystoneFolder) recall(base string) (path string, age time.Duration, found bool) {
	info, err := os.Stat(f.file(base))
	if err != nil {
		return "", 0, false
	}
	text, _ := textfile.Read(f.file(base))
	path, found = strings.CutPrefix(string(text), keystoneHeader)
	age = time.Since(info.ModTime())
	return path, age, found && age <= keystoneLifetime && slices.Contains(keystonePaths, path)
}
