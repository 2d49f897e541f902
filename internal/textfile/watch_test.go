package textfile

import (
	"strconv"
	"testing"
)

func TestAWatchKeepsTheLastGoodValue(t *testing.T) {
	path := write(t, "1")
	number, err := Watch(func(files []File) (*int, error) {
		n, err := strconv.Atoi(files[0].Text)
		return &n, err
	}, path)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		text            string
		changed, failed bool
		value           int
	}{{"1", false, false, 1}, {"2", true, false, 2}, {"x", false, true, 2}, {"3", true, false, 3}} {
		if err := Write(path, []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if changed, err := number.Refresh(); changed != step.changed || (err != nil) != step.failed || *number.Value() != step.value {
			t.Errorf("%+v: got %t, %v and %d", step, changed, err, *number.Value())
		}
	}
}
