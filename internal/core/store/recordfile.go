package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A record's file is a line with the value's CRC-32, then the value.
//
// Files are opened and renamed through os.Root, because on Windows only that
// lets a writer replace a file that a reader has open.

func checksum(value []byte) []byte {
	return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(value))
}

func readRecord(path string) ([]byte, error) {
	shard, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer shard.Close()
	content, err := shard.ReadFile(filepath.Base(path))
	if err != nil {
		return nil, named(shard.Name(), err)
	}
	sum, value, whole := bytes.Cut(content, []byte("\n"))
	if !whole || !bytes.Equal(sum, checksum(value)) {
		return nil, fmt.Errorf("%s is damaged: restore the file, or remove it to forget what it held", path)
	}
	return value, nil
}

// writeRecord needs the shard's lock. The draft's fixed name means that crashes pile up no litter.
func writeRecord(path string, value []byte) error {
	const draft = ".draft"
	shard, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer shard.Close()
	file, err := shard.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return named(path, err)
	}
	_, err = file.Write(slices.Concat(checksum(value), []byte("\n"), value))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return named(path, err)
	}
	if err := shard.Rename(draft, filepath.Base(path)); err != nil {
		return named(path, err)
	}
	if runtime.GOOS == "windows" {
		// Windows cannot flush a folder, but flushing a file commits its name too.
		return named(path, flush(shard.OpenFile(filepath.Base(path), os.O_WRONLY, 0)))
	}
	return named(path, flush(shard.Open(".")))
}

// flush syncs and closes a file that was just opened.
func flush(file *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// makeDir is os.MkdirAll whose folders survive a power cut.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if runtime.GOOS == "windows" {
		return nil
	}
	return flush(os.Open(parent))
}

// recordNames lists a shard without its lock, its draft, and whatever an editor or a backup left there.
func recordNames(shard string) ([]string, error) {
	dir, err := os.Open(shard)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	return slices.DeleteFunc(names, func(name string) bool {
		return len(name) != 2*sha256.Size || strings.Contains(name, ".")
	}), err
}
