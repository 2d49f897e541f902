//go:build unix

package child

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestAFolderIsInsideOneThatNoOtherUserCanChange(t *testing.T) {
	parent, name := t.TempDir(), "osproxy-"+strconv.Itoa(os.Geteuid())
	own := filepath.Join(parent, name)
	if err := os.Symlink(t.TempDir(), own); err != nil {
		t.Fatal(err)
	}
	if path, err := makeUnder(parent); err == nil {
		t.Errorf("made %s through a link", path)
	}

	own = filepath.Join(t.TempDir(), "new", name)
	for range 2 {
		path, err := makeUnder(filepath.Dir(own))
		info, statErr := os.Stat(own)
		if err != nil || statErr != nil || filepath.Dir(path) != own || info.Mode().Perm() != 0o755 {
			t.Fatalf("made %q (%v) in %v (%v)", path, err, info, statErr)
		}
		if err := os.Chmod(own, 0o777); err != nil {
			t.Fatal(err)
		}
	}
}

// A pod with a read-only root has no temporary folder.
func TestTheLastResortServesIfNoOtherFolderDoes(t *testing.T) {
	spare, unusable := filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(unusable, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	folder, lock, err := newFolder([]string{unusable, spare})
	if err != nil || !strings.HasPrefix(string(folder), spare) {
		t.Fatalf("got %q, %v", folder, err)
	}
	if err := remove(lock); err != nil {
		t.Error(err)
	}
	if _, _, err := newFolder([]string{unusable}); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("with no folder, got %v", err)
	}
}
