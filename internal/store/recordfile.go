package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/osproxy/osproxy/internal/textfile"
)

// A record's file is a line with the value's CRC-32, then the value.

func checksum(value []byte) []byte {
	return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(value))
}

func readRecord(path string) ([]byte, error) {
	content, err := robustio.ReadFile(path) // On Windows, a read can collide with a rename.
	if err != nil {
		return nil, err
	}
	sum, value, whole := bytes.Cut(content, []byte("\n"))
	if !whole || !bytes.Equal(sum, checksum(value)) {
		return nil, fmt.Errorf("%s is damaged: restore the file, or remove it to forget what was in it", path)
	}
	return value, nil
}

func writeRecord(path string, value []byte) error {
	return textfile.Write(path, slices.Concat(checksum(value), []byte("\n"), value), 0o600)
}

// recordNames lists a shard without its lock, unfinished writes, and whatever an editor or a backup left there.
func recordNames(shard string) ([]string, error) {
	dir, err := os.Open(shard)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	return slices.DeleteFunc(names, func(name string) bool {
		return len(name) != 2*sha256.Size || strings.Contains(name, ".")
	}), err
}
