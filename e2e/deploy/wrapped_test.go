//go:build e2e

package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestWrappedCommandNeedsNoShellAndNoWritableRoot(t *testing.T) {
	t.Parallel()
	lab, controller := harness.FindLab(t), filepath.Join(t.TempDir(), "controller")
	build(t, "env", "CGO_ENABLED=0", "go", "build", "-C", source("e2e/deploy/testdata/controller"), "-trimpath", "-buildvcs=false", "-o", controller)
	user, node := lab.NewUser(t), newNode(t, "")

	runPod := func(password string) string {
		conf := fmt.Sprintf(`%s/auth/tokens
			{"auth": {"identity": {"methods": ["password"], "password": {"user": {"id": %q, "password": %q}}}}}`,
			lab.Named(harness.CloudHost).AuthURL, user.ID, password)
		node.manifest = parseManifest(t, harness.ReadFile(t, source("deploy/kubernetes/wrapped-command.yaml"))+secret("cloud-conf", "cloud.conf", conf))
		spec := node.manifest.find(t, "Deployment", "").Spec.Template.Spec
		p := node.create(t, spec, spec.Containers[0])
		p.exec(t, append([]string{"/osproxy"}, spec.InitContainers[0].Args...)...).Wait(t).OK(t)

		// From here on, the root is the controller's image.
		harness.Check(t, os.Remove(p.root+"/osproxy"))
		tool(t, "install", controller, p.root+"/controller").OK(t)
		tool(t, "install", "-D", controller, p.root+"/usr/bin/tofu").OK(t)
		put(t, p.root+"/etc/hosts", "127.0.0.1 "+harness.CloudHost+"\n")
		return p.exec(t, slices.Concat(p.proxy.Command, p.proxy.Args)...).Wait(t).OK(t)
	}

	for range 2 {
		mustContain(t, "the controller's output", runPod("stale"), "401")
	}
	if got := lab.Failures(t, user); got != 1 {
		t.Errorf("Keystone counts %d failures after two pods, want 1", got)
	}
	if out := runPod(user.Password); !strings.HasPrefix(out, "/tmp/") || !strings.Contains(out, "201") {
		t.Errorf("the controller printed %q, want a launcher in /tmp and a login", out)
	}
}
