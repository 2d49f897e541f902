package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/config"
)

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestBadSettingsAreRefusedWithoutThePassword(t *testing.T) {
	const plain, secure = "redis://127.0.0.1:1", "rediss://127.0.0.1:1"
	for _, test := range []struct {
		cfg  config.Config
		want string
	}{
		{config.Config{Store: "redis://:hunter2%zz@127.0.0.1"}, "must look like"},
		{config.Config{Store: "redis://user:1/hunter2@127.0.0.1"}, "must look like"},
		{config.Config{Store: "redis://user:1#hunter2@127.0.0.1"}, "must look like"},
		{config.Config{Store: "redis://user:1?hunter2@127.0.0.1"}, "unknown option"},
		{config.Config{Store: "https://:hunter2@127.0.0.1"}, "must look like"},
		{config.Config{Store: "redis://"}, "must look like"},
		{config.Config{Store: secure + "?skip_verify"}, "unknown option"},
		{config.Config{Store: plain + "?masterset=main"}, "master_set"},
		{config.Config{Store: plain, StorePasswordFile: filepath.Join(t.TempDir(), "absent")}, "absent"},
		{config.Config{Store: plain, StorePasswordFile: fileWith(t, "\n")}, "one line"},
		{config.Config{Store: plain, StorePasswordFile: fileWith(t, "user\nhunter2\n")}, "one line"},
		{config.Config{Store: plain, StoreCAFile: fileWith(t, "")}, "rediss://"},
		{config.Config{Store: secure, StoreCAFile: fileWith(t, "hunter2")}, "no PEM certificate"},
	} {
		_, err := Open(&test.cfg)
		wantError(t, err, test.want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}

func TestPasswordFileAsEditorsSaveIt(t *testing.T) {
	for _, content := range []string{"a:b c", "a:b c\n", "\uFEFFa:b c\r\n\r\n"} {
		watched, err := watchOptions(&config.Config{Store: "redis://proxy@127.0.0.1", StorePasswordFile: fileWith(t, content)})
		must(t, err)
		if options := watched.Value(); options.Username != "proxy" || options.Password != "a:b c" {
			t.Errorf("%q gave user %q, password %q", content, options.Username, options.Password)
		}
	}
}
