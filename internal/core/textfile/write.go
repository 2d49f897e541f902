package textfile

import (
	"bytes"
	"io/fs"
	"os"

	"github.com/moby/sys/atomicwriter"
)

// Write gives path its content in one step, so that no reader and no crash sees
// half of it. A file that has this content already is left alone.
func Write(path string, content []byte, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	return atomicwriter.WriteFile(path, content, mode)
}
