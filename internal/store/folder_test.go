package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

const testCloud = "https://keystone.example.org/identity"

func folderAt(t testing.TB, stateDir, cloud string) *folder {
	t.Helper()
	s, err := OpenFolder(stateDir, cloud)
	must(t, err)
	return s.(*folder)
}

func TestFolderContract(t *testing.T) {
	dir := t.TempDir()
	testContract(t, func(cloud string) Store { return folderAt(t, dir, cloud) })
}

// tree lists what is under dir, with each file's content.
func tree(t *testing.T, dir string) (entries []string) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == ".lock" {
			return err
		}
		content, _ := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, name+" "+string(content))
		return nil
	}))
	return entries
}

func TestFormatOneIsReadAndWritten(t *testing.T) {
	const golden, value = "testdata/state", `{"spent":2}`
	old := t.TempDir()
	must(t, os.CopyFS(old, os.DirFS(golden)))
	wantRecord(t, folderAt(t, old, testCloud), "accounts", "bob", value)

	fresh := t.TempDir()
	must(t, folderAt(t, fresh, testCloud).Update(t.Context(), "accounts", "bob", set(value)))
	if got, want := tree(t, fresh), tree(t, golden); !slices.Equal(got, want) {
		t.Fatalf("wrote %q, want %q", got, want)
	}
}

func TestLaterFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	later := filepath.Join(dir, "store", "v10")
	must(t, os.MkdirAll(later, 0o700))
	_, err := OpenFolder(dir, testCloud)
	wantError(t, err, later, "upgrade osproxy")
}

func TestReadingLeavesNoTrace(t *testing.T) {
	s := folderAt(t, t.TempDir(), testCloud)
	wantRecord(t, s, "accounts", "bob", missing)
	must(t, s.Delete(t.Context(), "accounts", "bob"))
	if founded := health(t, s).Founded; !founded.IsZero() {
		t.Errorf("founded %v", founded)
	}
	if entries := tree(t, s.dir); len(entries) != 1 {
		t.Fatalf("left %q", entries)
	}
}

func TestOnlyTheOwnerHasAccess(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	dir := filepath.Join(t.TempDir(), "state")
	must(t, folderAt(t, dir, testCloud).Update(t.Context(), "accounts", "bob", increment))
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestDamageIsReportedByName(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":        func([]byte) []byte { return nil },
		"cut":          func(b []byte) []byte { return b[:len(b)-1] },
		"cut at value": func(b []byte) []byte { return b[:9] },
		"zeroed":       func(b []byte) []byte { return make([]byte, len(b)) },
		"one bit":      func(b []byte) []byte { b[len(b)-1] ^= 1; return b },
	} {
		t.Run(name, func(t *testing.T) {
			s := folderAt(t, t.TempDir(), testCloud)
			keys := keysInShard("7f", 3)
			for _, key := range keys {
				must(t, s.Update(t.Context(), "accounts", key, set("spent 4")))
			}
			first, second := s.path("accounts", keys[0]), s.path("accounts", keys[1])
			for _, path := range []string{first, second} {
				content, err := os.ReadFile(path)
				must(t, err)
				must(t, os.WriteFile(path, damage(content), 0o600))
			}
			wantError(t, s.Update(t.Context(), "accounts", keys[0], increment), first, "damaged")
			values, err := list(t, s, "accounts")
			wantError(t, err, first, second)
			if len(values) != 1 {
				t.Errorf("visited %q, want the one sound record", values)
			}
			must(t, s.Delete(t.Context(), "accounts", keys[0]))
			wantRecord(t, s, "accounts", keys[0], missing)
		})
	}
}

func TestStrayFilesAreNoRecords(t *testing.T) {
	s := folderAt(t, t.TempDir(), testCloud)
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	path := s.path("accounts", "bob")
	for _, stray := range []string{path + "~", filepath.Join(filepath.Dir(path), ".draft")} {
		must(t, os.WriteFile(stray, []byte("a long piece of a write that was cut short"), 0o600))
	}
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	if values, err := list(t, s, "accounts"); err != nil || !slices.Equal(values, []string{"2"}) {
		t.Fatalf("got %q, %v", values, err)
	}
}

func TestRemovedFolderIsNotAnEmptyStore(t *testing.T) {
	dir := t.TempDir()
	s := folderAt(t, dir, testCloud)
	must(t, os.RemoveAll(dir))
	_, healthErr := s.Health(t.Context())
	_, eachErr := list(t, s, "accounts")
	for _, err := range []error{healthErr, eachErr, s.Update(t.Context(), "accounts", "bob", increment)} {
		wantError(t, err, s.dir)
	}
}

func TestATakenLockStopsWritersOnlyUntilTheirDeadline(t *testing.T) {
	s := folderAt(t, t.TempDir(), testCloud)
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := withShardLock(ctx, s.path("accounts", "bob"), func() error {
			wantRecord(t, s, "accounts", "bob", "1")
			return s.Update(ctx, "accounts", "bob", increment)
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
	})
}

// Each writer is this test run again, and prints a line for each finished write.
func TestKilledWritersLoseNothing(t *testing.T) {
	const variable, writers = "STORE_TEST_WRITER", 4
	if dir := os.Getenv(variable); dir != "" {
		s := folderAt(t, dir, testCloud)
		for range 100_000 {
			must(t, s.Update(t.Context(), "accounts", "bob", increment))
			fmt.Println("written")
		}
		return
	}
	dir, finished := t.TempDir(), make(chan int, writers)
	for range writers {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), variable+"="+dir)
		output, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		go func() {
			count := 0
			for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() == "written"; {
				if count++; count == 25 {
					_ = writer.Process.Kill()
				}
			}
			_ = writer.Wait()
			finished <- count
		}()
	}
	reported := 0
	for range writers {
		reported += <-finished
	}
	s := folderAt(t, dir, testCloud)
	stored, _ := strconv.Atoi(get(t, s, "accounts", "bob"))
	if reported < 25*writers || stored < reported || stored > reported+writers {
		t.Fatalf("%d writes were reported, and %d stored", reported, stored)
	}
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
}

func BenchmarkFolder(b *testing.B) {
	s := folderAt(b, b.TempDir(), testCloud)
	must(b, s.Update(b.Context(), "accounts", "bob", set("same")))
	for name, call := range map[string]func() error{
		"no write": func() error { return s.Update(b.Context(), "accounts", "bob", set("same")) },
		"write":    func() error { return s.Update(b.Context(), "accounts", "eve", increment) },
		"health":   func() error { _, err := s.Health(b.Context()); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, call())
			}
		})
	}
}
