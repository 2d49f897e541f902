//go:build e2e

package exec_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestALauncherIsInvisible(t *testing.T) {
	t.Parallel()
	client := filepath.Dir(script(t, "tofu", `printf '[%s]' "$@"; cat; cat <&3; tr '\0' '\n' </proc/$$/environ | grep -a ^TF_VAR; exit 42`))
	// As a version manager's shim for the "system" version does, this one looks on PATH for the next of its name.
	shim := filepath.Dir(script(t, "tofu", `printf shim; exec env PATH="$(echo "$PATH" | tr : '\n' | grep -vxF "${0%/*}" | paste -sd:)" TF_VAR_a-b=c tofu "$@"`))
	wrapper := filepath.Dir(script(t, "tofu", `printf wrapper; exec "$NEXT" "$@"`))
	const call = ` '' 'a b' '$x' --report -- -h 3<<END <<END2
three
END
input
END2
echo "status $?"`
	for name, test := range map[string]struct{ path, script string }{
		"alone":                  {client, "env TF_VAR_a-b=c tofu"},
		"before a shim":          {shim + ":" + client, "tofu"},
		"after a wrapper":        {client, `NEXT=$(command -v tofu) PATH=` + wrapper + `:$PATH tofu`},
		"with no variables":      {client, `env -i PATH="$PATH" tofu`},
		"with a CA that is gone": {client, `OS_CACERT=missing.pem OS_CLOUD=missing OSPROXY_RATE=nonsense tofu`},
	} {
		s := newShell(t, harness.BareEnv(t)).with("PATH=" + test.path + ":/usr/bin:/bin")
		direct := harness.Run(t, s.env, "sh", "-c", test.script+call)
		wantText(t, direct.Stdout, "[][a b][$x][--report][--][-h]input\nthree\n", "status 42")
		got := s.exec(t, "--quiet", "sh", "-c", `case $(command -v tofu) in */osproxy-exec-*) ;; *) exit 1 ;; esac; `+test.script+call)
		if got.Code != 0 || got.Stdout != direct.Stdout || got.Stderr != "" {
			t.Errorf("%s: got %+v, want the output\n%s", name, got, direct.Stdout)
		}
	}
}

func TestOnlyAProgramThatIsInstalledGetsALauncher(t *testing.T) {
	t.Parallel()
	s := newShell(t, harness.BareEnv(t)).with("PATH=" + shellAs(t, "packer") + ":" + shellAs(t, "sh"))
	found := s.exec(t, "sh", "-c", `for name in terraform tofu packer openstack; do command -v $name; done; true`).OK(t)
	if launchers := strings.Fields(found); len(launchers) != 1 || filepath.Base(launchers[0]) != "packer" || !strings.Contains(found, "osproxy-exec-") {
		t.Errorf("found %q", launchers)
	}
}

func TestALauncherStopsAClientThatWouldGoUnguarded(t *testing.T) {
	t.Parallel()
	s := newShell(t, harness.BareEnv(t)).with("PATH=" + shellAs(t, "tofu") + ":" + os.Getenv("PATH"))
	file := s.write(t, "sub/clouds.yaml", "clouds: {local: "+cloudEntry(harness.FindLab(t).Target, nobody(), "")+", other: {}}")
	const twice = `cd "${0%/*}" && tofu -c 'echo ran' && tofu -c 'echo ran'`
	refused := s.with("OS_CLOUD=local").exec(t, "sh", "-c", twice, file)
	if refused.Fails(t, "OS_CLIENT_CONFIG_FILE="+file); refused.Stdout != "" {
		t.Error("the client ran")
	}
	if warned := s.exec(t, "sh", "-c", twice, file); warned.OK(t) != "ran\nran\n" || strings.Count(warned.Stderr, "OS_CLIENT_CONFIG_FILE="+file) != 1 {
		t.Errorf("want one warning of a cloud that is not the chosen one, got:\n%s", warned.Stderr)
	}
}
