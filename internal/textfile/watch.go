package textfile

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// A File is a file's text at one moment.
type File struct {
	Path, Text string
}

// Watched is the last good value parsed from some files. It compares their
// content, so it sees a change however it was made, a symlink swap included.
type Watched[T any] struct {
	paths []string
	parse func([]File) (*T, error)
	value atomic.Pointer[T]

	mu   sync.Mutex
	good []File
}

// Watch reads the files for the first time; an empty path gives an empty File.
// Even after an error, Refresh may be tried later.
func Watch[T any](parse func([]File) (*T, error), paths ...string) (*Watched[T], error) {
	w := &Watched[T]{paths: paths, parse: parse}
	_, err := w.Refresh()
	return w, err
}

// Value takes no lock. It is nil until the files have been good once.
func (w *Watched[T]) Value() *T { return w.value.Load() }

// Refresh reads the files again, and reports whether the value is new.
func (w *Watched[T]) Refresh() (changed bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	files := make([]File, len(w.paths))
	for i, path := range w.paths {
		if path == "" {
			continue
		}
		if w.good != nil && isPipe(path) {
			files[i] = w.good[i]
			continue
		}
		text, err := Read(path)
		if err != nil {
			return false, err
		}
		files[i] = File{Path: path, Text: string(text)}
	}
	if w.good != nil && slices.Equal(files, w.good) {
		return false, nil
	}
	value, err := w.parse(files)
	if err != nil {
		return false, err
	}
	w.good = files
	w.value.Store(value)
	return true, nil
}

// Digest changes whenever the names or the content of the files do. It is for a
// watcher whose list of files changes too. What cannot be read counts as empty.
func Digest(paths ...string) string {
	digest := sha256.New()
	for _, path := range paths {
		var text []byte
		if !isPipe(path) {
			text, _ = Read(path)
		}
		_, _ = fmt.Fprintf(digest, "%q %d %s", path, len(text), text)
	}
	return string(digest.Sum(nil))
}

// isPipe is true of what can be read only once, such as a shell's <(...).
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}
