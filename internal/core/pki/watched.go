package pki

import (
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// watched is the last good value parsed from some files. It compares their
// contents, so it sees a change however it was made, a symlink swap included.
type watched[T any] struct {
	paths []string
	parse func([]file) (*T, error)
	value atomic.Pointer[T]

	mu   sync.Mutex
	good []file
}

func watch[T any](parse func([]file) (*T, error), paths ...string) (*watched[T], error) {
	w := &watched[T]{paths: paths, parse: parse}
	_, err := w.refresh()
	return w, err
}

// refresh reads the files again, and reports whether the value is new.
func (w *watched[T]) refresh() (changed bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	files := make([]file, len(w.paths))
	for i, path := range w.paths {
		if files[i], err = readFile(path); err != nil {
			return false, err
		}
	}
	if slices.Equal(files, w.good) {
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

func currentPair(files []file) (*tls.Certificate, error) {
	pair, err := keyPair(files[0], files[1])
	if err != nil {
		return nil, err
	}
	if err := checkDates(pair.Leaf); err != nil {
		return nil, fmt.Errorf("%s %w", files[0].path, err)
	}
	return pair, nil
}
