package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// opener opens another handle on one set of data, as another process would.
type opener func(cloud string) Store

// testContract is what every store must do. Each case has a cloud of its own.
func testContract(t *testing.T, open opener) {
	for name, test := range map[string]func(*testing.T, opener){
		"round trip":        testRoundTrip,
		"no write":          testNoWrite,
		"separation":        testSeparation,
		"concurrent":        testConcurrentUpdates,
		"scan and delete":   testScanAndDelete,
		"prune":             testPrune,
		"errors are named":  testErrorsAreNamed,
		"full":              testFull,
		"cancelled context": testCancelled,
		"health":            testHealth,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(cloud string) Store { return open(name + cloud) })
		})
	}
	t.Run("other clouds", func(t *testing.T) { testOtherClouds(t, open) })
}

func testOtherClouds(t *testing.T, open opener) {
	ctx, a := t.Context(), open("https://a")
	count := func(s Store) (records int) {
		_, err := s.Scan(ctx, "things", func([]byte, time.Time) (bool, error) { records++; return false, nil })
		must(t, err)
		return records
	}
	if got := count(a.Of("https://b")); got != 0 {
		t.Errorf("a cloud that never ran has %d records", got)
	}
	must(t, a.Of("https://b").Update(ctx, "things", "key", set("value")))
	if own, other := count(a), count(open("https://b")); own != 0 || other != 1 {
		t.Errorf("the writer's cloud has %d records and the other %d, want 0 and 1", own, other)
	}

	must(t, Register(ctx, a, "https://b", false))
	for _, served := range []bool{false, true, false} {
		must(t, Register(ctx, a, "https://a", served))
	}
	clouds, err := Clouds(ctx, open("https://c"))
	must(t, err)
	if want := []Cloud{{1, "https://a", true}, {1, "https://b", false}}; !slices.Equal(clouds, want) {
		t.Errorf("got %v, want %v", clouds, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func set(value string) Change {
	return func([]byte, time.Time) ([]byte, error) { return []byte(value), nil }
}

func increment(old []byte, _ time.Time) ([]byte, error) {
	count, _ := strconv.Atoi(string(old))
	return strconv.AppendInt(nil, int64(count+1), 10), nil
}

const missing = "(missing)"

func get(t testing.TB, s Store, table, key string) (value string) {
	t.Helper()
	must(t, s.Update(t.Context(), table, key, func(old []byte, _ time.Time) ([]byte, error) {
		if value = string(old); old == nil {
			value = missing
		}
		return nil, nil
	}))
	return value
}

func wantRecord(t *testing.T, s Store, table, key, want string) {
	t.Helper()
	if got := get(t, s, table, key); got != want {
		t.Fatalf("%s %.40q holds %.40q, want %.40q", table, key, got, want)
	}
}

func list(t *testing.T, s Store, table string) (values []string, err error) {
	_, err = s.Scan(t.Context(), table, func(value []byte, now time.Time) (bool, error) {
		if time.Since(now).Abs() > time.Minute {
			t.Errorf("the clock says %v", now)
		}
		values = append(values, string(value))
		return false, nil
	})
	slices.Sort(values)
	return values, err
}

func testRoundTrip(t *testing.T, open opener) {
	writer, reader := open(""), open("")
	keys := []string{"", "bob", "Bob", "bob ", "../../x", "a\x00b\r\n", "{tag}", "CON", "böb", strings.Repeat("k", 1<<16)}
	for _, key := range keys {
		wantRecord(t, reader, "accounts", key, missing)
		must(t, writer.Update(t.Context(), "accounts", key, set("\xff\n"+key)))
	}
	for _, key := range keys {
		wantRecord(t, reader, "accounts", key, "\xff\n"+key)
	}
	must(t, writer.Update(t.Context(), "accounts", "bob", func(old []byte, now time.Time) ([]byte, error) {
		if time.Since(now).Abs() > time.Minute {
			t.Errorf("the clock says %v", now)
		}
		old[0] = '!'
		return old, nil
	}))
	wantRecord(t, reader, "accounts", "bob", "!\nbob")
}

func testNoWrite(t *testing.T, open opener) {
	s := open("")
	must(t, s.Update(t.Context(), "accounts", "bob", set("kept")))
	for _, key := range []string{"bob", "nobody"} {
		must(t, s.Update(t.Context(), "accounts", key, func([]byte, time.Time) ([]byte, error) { return nil, nil }))
		if s.Update(t.Context(), "accounts", key, func([]byte, time.Time) ([]byte, error) {
			return []byte("lost"), errors.New("no")
		}) == nil {
			t.Error("the error of change was dropped")
		}
	}
	wantRecord(t, s, "accounts", "bob", "kept")
	wantRecord(t, s, "accounts", "nobody", missing)
}

func testSeparation(t *testing.T, open opener) {
	one, two := open("one"), open("two")
	must(t, one.Update(t.Context(), "accounts", "bob", set("1")))
	wantRecord(t, one, "origins", "bob", missing)
	wantRecord(t, two, "accounts", "bob", missing)
}

func testConcurrentUpdates(t *testing.T, open opener) {
	var writers sync.WaitGroup
	for range 4 {
		s := open("")
		for range 5 {
			writers.Go(func() {
				for range 5 {
					if err := s.Update(t.Context(), "accounts", "bob", increment); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	writers.Wait()
	wantRecord(t, open(""), "accounts", "bob", "100")
}

func testScanAndDelete(t *testing.T, open opener) {
	s := open("")
	must(t, s.Delete(t.Context(), "accounts", "never there"))
	for _, key := range []string{"a", "b", "c"} {
		must(t, s.Update(t.Context(), "accounts", key, set(key)))
	}
	must(t, s.Update(t.Context(), "origins", "d", set("d")))
	for range 2 {
		must(t, s.Delete(t.Context(), "accounts", "b"))
	}
	if values, err := list(t, s, "accounts"); err != nil || !slices.Equal(values, []string{"a", "c"}) {
		t.Fatalf("got %q, %v", values, err)
	}
	_, err := s.Scan(t.Context(), "accounts", func(value []byte, _ time.Time) (bool, error) {
		return false, s.Delete(t.Context(), "accounts", string(value))
	})
	must(t, err)
	wantRecord(t, s, "accounts", "a", missing)
	wantRecord(t, s, "accounts", "c", missing)
}

func testPrune(t *testing.T, open opener) {
	s := open("")
	for _, key := range []string{"a", "b", "c"} {
		must(t, s.Update(t.Context(), "accounts", key, set(key)))
		must(t, s.Update(t.Context(), "origins", key, set(key)))
	}
	for _, want := range []int{2, 0} {
		dropped, err := s.Scan(t.Context(), "accounts", func(value []byte, _ time.Time) (bool, error) { return string(value) != "b", nil })
		if dropped != want || err != nil {
			t.Fatalf("dropped %d, %v; want %d", dropped, err, want)
		}
	}
	wantRecord(t, s, "accounts", "a", missing)
	wantRecord(t, s, "accounts", "b", "b")
	wantRecord(t, s, "origins", "a", "a")

	dropped, err := s.Scan(t.Context(), "accounts", func([]byte, time.Time) (bool, error) {
		return true, s.Update(t.Context(), "accounts", "b", set("changed meanwhile"))
	})
	if dropped != 0 || err != nil {
		t.Fatalf("dropped %d, %v; want none", dropped, err)
	}
	wantRecord(t, s, "accounts", "b", "changed meanwhile")
}

func testErrorsAreNamed(t *testing.T, open opener) {
	s, cause := open(""), errors.New("not JSON")
	for _, key := range []string{"a", "b"} {
		must(t, s.Update(t.Context(), "accounts", key, set(key)))
	}
	changeErr := s.Update(t.Context(), "accounts", "a", func([]byte, time.Time) ([]byte, error) { return nil, cause })
	wantError(t, changeErr, digest("a"))
	_, visitErr := s.Scan(t.Context(), "accounts", func([]byte, time.Time) (bool, error) { return false, cause })
	wantError(t, visitErr, digest("a"), digest("b"))
	if !errors.Is(changeErr, cause) || !errors.Is(visitErr, cause) {
		t.Errorf("the cause is not wrapped in %v or %v", changeErr, visitErr)
	}
}

func keysInShard(shard string, count int) (keys []string) {
	for i := 0; len(keys) < count; i++ {
		key := fmt.Sprint("user", i)
		if in, _ := locate(key); in == shard {
			keys = append(keys, key)
		}
	}
	return keys
}

func testFull(t *testing.T, open opener) {
	s := open("")
	switch s := s.(type) {
	case *folder:
		s.capacity = 2
	case *shared:
		s.capacity = 2
	}
	keys := keysInShard("00", 3)
	must(t, s.Update(t.Context(), "accounts", keys[0], increment))
	must(t, s.Update(t.Context(), "accounts", keys[1], increment))
	if err := s.Update(t.Context(), "accounts", keys[2], increment); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v, want ErrFull", err)
	}
	wantRecord(t, s, "accounts", keys[2], missing)
	must(t, s.Update(t.Context(), "accounts", keys[0], increment))
	wantRecord(t, s, "accounts", keys[0], "2")
	must(t, s.Update(t.Context(), "accounts", keysInShard("01", 1)[0], increment))
	must(t, s.Delete(t.Context(), "accounts", keys[1]))
	must(t, s.Update(t.Context(), "accounts", keys[2], increment))
}

func testCancelled(t *testing.T, open opener) {
	s := open("")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Update(ctx, "accounts", "bob", increment); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	wantRecord(t, s, "accounts", "bob", missing)
}

func health(t *testing.T, s Store) Health {
	t.Helper()
	h, err := s.Health(t.Context())
	must(t, err)
	return h
}

func testHealth(t *testing.T, open opener) {
	first, second := health(t, open("")), health(t, open(""))
	if !first.Founded.Equal(second.Founded) || first.Founded.After(first.Now) || time.Since(second.Now).Abs() > time.Minute {
		t.Fatalf("got %v, then %v", first, second)
	}
}
