package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	for name, saved := range map[string]string{
		"plain":    "é\nb\n",
		"CRLF":     "é\r\nb\r\n",
		"CR":       "é\rb\r",
		"BOM":      "\xef\xbb\xbfé\r\nb\n",
		"UTF-16LE": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE": "\xfe\xff\x00\xe9\x00\r\x00\n\x00b\x00\n",
	} {
		if got, err := Read(write(t, saved)); err != nil || string(got) != "é\nb\n" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestSizeIsBounded(t *testing.T) {
	full := strings.Repeat("x", MaxSize)
	if got, err := Read(write(t, full)); err != nil || len(got) != MaxSize {
		t.Errorf("at the limit: got %d bytes, %v", len(got), err)
	}
	if _, err := Read(write(t, full+"x")); err == nil || !strings.Contains(err.Error(), "larger than 4 MiB") {
		t.Errorf("past the limit: got %v", err)
	}
}

func TestAMissingFileIsRecognisable(t *testing.T) {
	if _, err := Read(filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestWritingReplacesASymlinkAndNotItsTarget(t *testing.T) {
	target, link := write(t, "another's"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Symlink(target, link), Write(link, []byte("ours"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{target: "another's", link: "ours"} {
		if got, err := Read(path); string(got) != want {
			t.Errorf("%s holds %q, %v", path, got, err)
		}
	}
}
