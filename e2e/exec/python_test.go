//go:build e2e

package exec_test

import (
	"cmp"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// The proxy answers for CLOUD, whose CA the program names itself.
const getCloud = `
import os, requests
print(requests.get(os.environ["CLOUD"], verify=os.environ["CA"]).status_code)`

func TestThePythonHookIsHarmless(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	cloud, site := lab.Named(harness.CloudHost), lab.StartFront(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	base := newShell(t, harness.BareEnv(t)).with("CLOUD="+cloud.AuthURL, "CA="+lab.CAFile, "SITE="+harness.WithHost(site, harness.SiteHost), "EVENTLET_NO_GREENDNS=yes")
	// The proxy learns the CA from an entry that is not the chosen one, so the bundle lacks it.
	base.write(t, ".config/openstack/clouds.yaml", "clouds: {lab: "+cloudEntry(cloud, nobody(), "")+", other: {}}")
	venv := filepath.Join(base.home, "venv")
	harness.Run(t, base.env, "/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", venv).OK(t)
	theirs := filepath.Dir(base.write(t, "theirs/sitecustomize.py", "print('theirs')"))
	broken := filepath.Dir(base.write(t, "broken/sitecustomize.py", "import no_such_module"))

	const startUp = "import sys; print(sys.prefix, sys.path, sorted(sys.modules), sys.modules['sitecustomize'].__file__)"
	for name, test := range map[string]struct{ python, variable, program string }{
		"the start":              {program: startUp + getCloud},
		"a virtualenv":           {python: filepath.Join(venv, "bin/python"), program: startUp + getCloud},
		"another sitecustomize":  {variable: "PYTHONPATH=" + theirs, program: startUp + getCloud},
		"a broken sitecustomize": {variable: "PYTHONPATH=" + broken, program: getCloud},
		"gevent":                 {program: "from gevent import monkey; monkey.patch_all()" + getCloud},
		"eventlet":               {program: "import eventlet; eventlet.monkey_patch()" + getCloud},
		"pyOpenSSL":              {program: "import urllib3.contrib.pyopenssl as p; p.inject_into_urllib3()" + getCloud},
		"its own SSL_CERT_FILE": {program: `import os, urllib.request
os.environ["SSL_CERT_FILE"] = os.environ["CA"]
print(urllib.request.urlopen(os.environ["CLOUD"]).status)`},
		"Session.verify": {program: `import os, requests, urllib3
urllib3.disable_warnings()
for verify in (os.environ["CA"], False, True):
    session = requests.Session()
    session.verify = verify
    try:
        print(session.get(os.environ["SITE"]).status_code)
    except requests.exceptions.SSLError:
        print("refused")` + getCloud},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, python := base.with(strings.Fields(test.variable)...), cmp.Or(test.python, "/usr/bin/python3")
			direct, got := harness.Run(t, s.env, python, "-c", test.program), s.exec(t, python, "-c", test.program)
			wantText(t, direct.OK(t), "200\n")
			if proxied(t, got) != direct.Stdout || summary.ReplaceAllString(got.Stderr, "") != direct.Stderr {
				t.Errorf("under exec:\n%s%s\ndirectly:\n%s%s", got.Stdout, got.Stderr, direct.Stdout, direct.Stderr)
			}
		})
	}
}

// Ansible starts commands with a copy of its environment. Some are Python with no hook.
func TestAPythonProgramsChildrenGetTheVariables(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	const parent = `
import os, subprocess, sys
print(os.environ.get("CURL_CA_BUNDLE"), os.environ["REQUESTS_CA_BUNDLE"], flush=True)
for environ in (None, os.environ.copy()):
    subprocess.run([sys.executable, "-E", "-c", "import requests, sys; print(requests.get(sys.argv[1]).status_code)", sys.argv[1]], env=environ)`
	got := proxied(t, withNoCloud(t).exec(t, "/usr/bin/python3", "-c", parent, lab.Named(harness.CloudHost).AuthURL))
	if want := "None " + lab.CAFile + "\n200\n200\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPythonProgramMayOutliveTheRun(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	const daemon = `
import os, time
if os.fork():
    os._exit(0)
deadline = time.time() + 120
while os.path.exists(os.environ["SSL_CERT_FILE"]) and time.time() < deadline:
    time.sleep(0.05)
try:
    import requests
    session = requests.Session()
    session.verify = os.environ["CA"]
    print(session.get(os.environ["CLOUD"]).status_code, os.path.exists(os.environ["SSL_CERT_FILE"]))
except Exception as error:
    print(error)`
	// The proxy has gone, but loopback never needed it.
	p := newShell(t, harness.BareEnv(t)).with("CLOUD="+lab.AuthURL, "CA="+lab.CAFile).start(t, "exec", "/usr/bin/python3", "-c", daemon)
	await(t, p, "\n", 1)
	wantText(t, p.Wait(t).OK(t), "200 False\n")
}
