//go:build e2e

package exec_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/e2e/harness"
)

type container struct {
	Command, Args []string
	Mounts        []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

// commandLine has this machine's folders in the place of the container's mounts.
func (c container) commandLine(volumes map[string]string, replacements ...string) (words []string) {
	for _, mount := range c.Mounts {
		replacements = append(replacements, mount.Path, volumes[mount.Name])
	}
	for _, word := range slices.Concat(c.Command, c.Args) {
		words = append(words, strings.NewReplacer(replacements...).Replace(word))
	}
	return words
}

// rclone stands in for the controller: a Go program that takes its auth URL from a file.
func TestTheManifestGuardsAWrappedCommand(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	documents := strings.Split(harness.ReadFile(t, filepath.Join(harness.Root(), "deploy/kubernetes/wrapped-command.yaml")), "\n---\n")
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					InitContainers []container `yaml:"initContainers"`
					Containers     []container
				}
			}
		}
	}
	harness.Check(t, yaml.Unmarshal([]byte(documents[1]), &deployment))
	spec, user, files := deployment.Spec.Template.Spec, lab.NewUser(t), withNoCloud(t)
	controller := files.write(t, "controller", "#!/bin/sh\nexec rclone --config \"${1#--cloud-config=}\" lsd remote:\n")
	harness.Check(t, os.Chmod(controller, 0o700))
	claim := t.TempDir()

	pod := func(user harness.User) harness.Result {
		volumes := map[string]string{"osproxy": t.TempDir(), "osproxy-state": claim, "cloud-conf": files.home}
		files.write(t, "cloud.conf", rcloneConf(lab.Named(harness.CloudHost).AuthURL, user))
		withNoCloud(t).osproxy(t, spec.InitContainers[0].commandLine(volumes)...).OK(t)
		command := spec.Containers[0].commandLine(volumes, "/controller", controller)
		return harness.Run(t, withNoCloud(t).env, command[0], command[1:]...)
	}
	for range 3 {
		pod(user.WithPassword("stale")).Fails(t, `"level":"WARN"`)
	}
	if failures := lab.Failures(t, user); failures != 1 {
		t.Errorf("Keystone counted %d failures in 3 pods, want 1", failures)
	}
	good := pod(user)
	good.OK(t)
	var closing struct {
		Message string `json:"msg"`
	}
	harness.Check(t, json.Unmarshal([]byte(good.Stderr), &closing))
	wantText(t, closing.Message, "none failed")
}
