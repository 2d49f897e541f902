package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/osproxy/osproxy/internal/textfile"
)

const lockPoll = 2 * time.Millisecond

// folder keeps one file for each record. Writers take their shard's lock.
// Readers need none, because a record is only ever replaced whole.
type folder struct {
	dir      string
	opened   string // the folder that OpenFolder made: another cloud's may not exist yet
	capacity int    // records in a shard
}

// OpenFolder opens a cloud's store under stateDir, and creates it if need be.
// Any number of processes may use it at once.
func OpenFolder(stateDir, cloud string) (Store, error) {
	base := filepath.Join(stateDir, "store")
	if err := refuseLaterFormats(base); err != nil {
		return nil, err
	}
	dir := filepath.Join(base, "v"+strconv.Itoa(formatVersion), cloudName(cloud))
	if err := textfile.MakeDir(dir); err != nil {
		return nil, fmt.Errorf("cannot create the store: %w", err)
	}
	return &folder{dir: dir, opened: dir, capacity: shardRecords}, nil
}

func refuseLaterFormats(base string) error {
	entries, err := os.ReadDir(base)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the store: %w", err)
	}
	for _, entry := range entries {
		digits, ok := strings.CutPrefix(entry.Name(), "v")
		if version, _ := strconv.Atoi(digits); ok && version > formatVersion {
			return fmt.Errorf("%s has store format %d, and this osproxy knows only format %d: upgrade osproxy",
				filepath.Join(base, entry.Name()), version, formatVersion)
		}
	}
	return nil
}

func (f *folder) path(table, key string) string {
	shard, name := locate(key)
	return filepath.Join(f.dir, table, shard, name)
}

func (f *folder) Update(ctx context.Context, table, key string, change Change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path := f.path(table, key)
	// Most updates write nothing, and are done after one read without the lock.
	if _, next, err := f.try(path, change); next == nil {
		return err
	}
	if err := textfile.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return withShardLock(ctx, path, func() error {
		old, next, err := f.try(path, change)
		if next == nil {
			return err
		}
		if old == nil {
			if err := f.checkRoom(filepath.Dir(path)); err != nil {
				return err
			}
		}
		return writeRecord(path, next)
	})
}

// try reads a record and works out its successor, which is nil after any error.
func (f *folder) try(path string, change Change) (old, next []byte, err error) {
	old, err = readRecord(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.checkPresent()
	}
	if err != nil {
		return nil, nil, err
	}
	next, err = successor(change, old, time.Now())
	return old, next, named(path, err)
}

// checkPresent keeps a store that was removed or unmounted from passing for an empty one.
func (f *folder) checkPresent() error {
	_, err := os.Stat(f.opened)
	return named("the store's folder is gone", err)
}

func (f *folder) checkRoom(shard string) error {
	names, err := recordNames(shard)
	if len(names) >= f.capacity {
		return named(shard, ErrFull)
	}
	return err
}

func withShardLock(ctx context.Context, record string, do func() error) error {
	lock := flock.New(filepath.Join(filepath.Dir(record), ".lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	return errors.Join(do(), lock.Unlock())
}

// Delete does not wait for the disk: a power cut may bring the record back.
func (f *folder) Delete(ctx context.Context, table, key string) error {
	path := f.path(table, key)
	err := withShardLock(ctx, path, func() error { return os.Remove(path) })
	if errors.Is(err, fs.ErrNotExist) {
		return f.checkPresent()
	}
	return err
}

// Scan does not wait for the disk either. A record that was deleted since the listing is none.
func (f *folder) Scan(ctx context.Context, table string, visit Visit) (dropped int, err error) {
	failures := []error{f.checkPresent()}
	for index := range shards {
		shard := filepath.Join(f.dir, table, shardName(index))
		names, err := recordNames(shard)
		failures = append(failures, err)
		for _, name := range names {
			if ctx.Err() != nil {
				return dropped, ctx.Err()
			}
			removed, err := visitFile(ctx, filepath.Join(shard, name), visit)
			if removed {
				dropped++
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, err)
			}
		}
	}
	return dropped, errors.Join(failures...)
}

func visitFile(ctx context.Context, path string, visit Visit) (removed bool, err error) {
	seen, err := readRecord(path)
	if err != nil {
		return false, err
	}
	if drop, err := visit(seen, time.Now()); !drop || err != nil {
		return false, named(path, err)
	}
	err = withShardLock(ctx, path, func() error {
		current, err := readRecord(path)
		if err == nil && bytes.Equal(current, seen) {
			err = os.Remove(path)
			removed = err == nil
		}
		return err
	})
	return removed, err
}

// Health writes one byte, which shows a full disk too, and removes it before it reaches the disk.
func (f *folder) Health(context.Context) (Health, error) {
	file, err := os.CreateTemp(f.opened, ".health")
	if err == nil {
		_, err = file.WriteString("\n")
		err = errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	if err != nil {
		return Health{}, fmt.Errorf("cannot write to the store: %w", err)
	}
	return Health{Now: time.Now()}, nil
}

func (f *folder) Buckets() Buckets { return nil }

func (f *folder) Of(cloud string) Store {
	return &folder{dir: filepath.Join(filepath.Dir(f.dir), cloudName(cloud)), opened: f.opened, capacity: f.capacity}
}

func (f *folder) Close() error { return nil }
