//go:build unix

package config

import (
	"fmt"
	"io"
	"os"
	"testing"
)

// Read again, the pipe of --config <(...) would be empty, and a reload would undo every setting.
func TestAPipedConfigSurvivesAReload(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if _, err := io.WriteString(writer, "lockout: {threshold: 3}"); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	source, getenv := args(fmt.Sprintf("--config=/dev/fd/%d", reader.Fd())).source(t)
	for range 2 {
		if cfg, err := source.Load(getenv); err != nil || cfg.Lockout.Threshold != 3 {
			t.Fatalf("got %+v, %v", cfg, err)
		}
	}
}
