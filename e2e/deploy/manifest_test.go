//go:build e2e

package deploy_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/e2e/harness"
)

// object has the fields of Kubernetes objects that the tests act on.
type object struct {
	Kind       string
	Metadata   struct{ Name string }
	Data       map[string]string
	StringData map[string]string `yaml:"stringData"`
	Spec       struct {
		Template    struct{ Spec podSpec }
		alertGroups `yaml:",inline"`
	}
}

type podSpec struct {
	Security struct {
		User  int `yaml:"runAsUser"`
		Group int `yaml:"fsGroup"`
	} `yaml:"securityContext"`
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []volume
}

type container struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	RestartPolicy string `yaml:"restartPolicy"`
	Startup       probe  `yaml:"startupProbe"`
	Liveness      probe  `yaml:"livenessProbe"`
	Readiness     probe  `yaml:"readinessProbe"`
	Ports         []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Mounts []struct {
		Name    string
		Path    string `yaml:"mountPath"`
		SubPath string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	Exec struct{ Command []string }
	Get  struct{ Path, Port string } `yaml:"httpGet"`
}

type volume struct {
	Name       string
	projection `yaml:",inline"`
	Projected  struct{ Sources []projection }
	Claim      struct {
		Name string `yaml:"claimName"`
	} `yaml:"persistentVolumeClaim"`
}

type projection struct {
	ConfigMap struct{ Name string } `yaml:"configMap"`
	Secret    struct {
		Name       string
		SecretName string `yaml:"secretName"`
		Items      []struct{ Key, Path string }
	}
}

type manifest []object

func parseManifest(t *testing.T, text string) (m manifest) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return m
		}
		harness.Check(t, err)
		m = append(m, o)
	}
}

// find returns the object of a kind with that name, or with any name if it is empty.
func (m manifest) find(t *testing.T, kind, name string) object {
	t.Helper()
	i := slices.IndexFunc(m, func(o object) bool { return o.Kind == kind && (name == "" || o.Metadata.Name == name) })
	if i < 0 {
		t.Fatalf("the manifest has no %s %s", kind, name)
	}
	return m[i]
}
