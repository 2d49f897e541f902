//go:build e2e

package deploy_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// node stands in for a kubelet. It runs a pod's osproxy container as written,
// under the pod's user, in a chroot that contains what the image and the volumes
// would. Only the addresses differ: the lab's, and free ports on loopback.
type node struct {
	manifest manifest
	claims   map[string]string // the folder that each claim was last mounted on
}

type pod struct {
	*harness.Process
	spec       podSpec
	proxy      container
	root       string
	volumes    map[string]string // folders, by name
	addresses  *strings.Replacer
	url, admin string
}

const exampleCloud = "https://keystone.example.com:5000/v3"

func newNode(t *testing.T, text string) *node {
	t.Helper()
	return &node{parseManifest(t, text), map[string]string{}}
}

// run starts a new pod of the manifest's Job or Deployment.
func (n *node) run(t *testing.T, kind string) *pod {
	t.Helper()
	spec := n.manifest.find(t, kind, "").Spec.Template.Spec
	p := n.create(t, spec, slices.Concat(spec.InitContainers, spec.Containers)[0])
	p.start(t)
	return p
}

// create makes a pod's volumes, and the root of the container in which osproxy is to run.
func (n *node) create(t *testing.T, spec podSpec, proxy container) *pod {
	t.Helper()
	lab, listen, admin := harness.FindLab(t), harness.FreeAddress(t), harness.FreeAddress(t)
	p := &pod{
		spec: spec, proxy: proxy,
		root: t.TempDir(), volumes: map[string]string{}, url: "https://" + listen + "/v3", admin: "http://" + admin,
		addresses: strings.NewReplacer(exampleCloud, lab.AuthURL,
			"127.0.0.1:5443", listen, " :5443", " "+listen, "127.0.0.1:5444", admin, " :5444", " "+admin,
			"]:5444", "]"+strings.TrimPrefix(admin, "127.0.0.1")),
	}
	harness.Check(t, os.Chmod(p.root, 0o755))
	tool(t, "install", staticBinary(t), filepath.Join(p.root, "osproxy")).OK(t)
	put(t, filepath.Join(p.root, "etc/ssl/certs/ca-certificates.crt"), harness.ReadFile(t, lab.CAFile))
	harness.Check(t, os.Mkdir(filepath.Join(p.root, "proc"), 0o755))
	tool(t, "install", "-D", "-m666", "/dev/null", filepath.Join(p.root, "dev/null")).OK(t)
	for _, v := range spec.Volumes {
		p.volumes[v.Name] = t.TempDir()
	}
	for _, mount := range p.proxy.Mounts {
		if mount.SubPath == "" {
			p.volumes[mount.Name] = filepath.Join(p.root, mount.Path)
		}
	}
	for _, v := range spec.Volumes {
		n.mount(t, p, v)
	}
	for _, mount := range p.proxy.Mounts {
		if mount.SubPath != "" {
			put(t, filepath.Join(p.root, mount.Path), harness.ReadFile(t, filepath.Join(p.volumes[mount.Name], mount.SubPath)))
		}
	}
	return p
}

func (n *node) mount(t *testing.T, p *pod, v volume) {
	t.Helper()
	dir := p.volumes[v.Name]
	harness.Check(t, os.MkdirAll(dir, 0o755))
	if n.publish(t, p, v) {
		return
	}
	if v.Claim.Name != "" {
		n.manifest.find(t, "PersistentVolumeClaim", v.Claim.Name)
		if last := n.claims[v.Claim.Name]; last != "" {
			harness.Check(t, syscall.Rename(last, dir))
		}
		n.claims[v.Claim.Name] = dir
	}
	// A writable volume belongs to root and to fsGroup.
	harness.Check(t, os.Chown(dir, 0, p.spec.Security.Group))
	harness.Check(t, os.Chmod(dir, 0o775|fs.ModeSetgid))
}

// apply changes the manifest's ConfigMaps and Secrets under a running pod. A subPath keeps what it had.
func (n *node) apply(t *testing.T, p *pod, text string) {
	t.Helper()
	n.manifest = parseManifest(t, text)
	for _, v := range p.spec.Volumes {
		n.publish(t, p, v)
	}
}

// publish writes a volume's ConfigMaps and Secrets as the kubelet does: into a new
// folder, to which it then swaps a link. It reports whether the volume has any.
func (n *node) publish(t *testing.T, p *pod, v volume) bool {
	t.Helper()
	files := map[string]string{}
	for _, from := range append(v.Projected.Sources, v.projection) {
		n.project(t, from, files)
	}
	if len(files) == 0 {
		return false
	}
	dir, version := p.volumes[v.Name], harness.UniqueName("..version")
	for path, content := range files {
		put(t, filepath.Join(dir, version, path), p.addresses.Replace(content))
		top, _, _ := strings.Cut(path, "/")
		if err := os.Symlink(filepath.Join("..data", top), filepath.Join(dir, top)); !errors.Is(err, fs.ErrExist) {
			harness.Check(t, err)
		}
	}
	harness.Check(t, os.Symlink(version, filepath.Join(dir, "..new")))
	harness.Check(t, os.Rename(filepath.Join(dir, "..new"), filepath.Join(dir, "..data")))
	return true
}

func (n *node) project(t *testing.T, from projection, files map[string]string) {
	t.Helper()
	var data map[string]string
	if name := from.ConfigMap.Name; name != "" {
		data = n.manifest.find(t, "ConfigMap", name).Data
	} else if name := cmp.Or(from.Secret.Name, from.Secret.SecretName); name != "" {
		data = n.manifest.find(t, "Secret", name).StringData
	}
	for _, item := range from.Secret.Items {
		files[item.Path] = data[item.Key]
	}
	if len(from.Secret.Items) == 0 {
		for key, content := range data {
			files[key] = content
		}
	}
}

// start starts the osproxy container, for the first time or after it has ended.
func (p *pod) start(t *testing.T) {
	t.Helper()
	p.Process = p.exec(t, append([]string{"/osproxy"}, p.proxy.Args...)...)
	p.AwaitListener(t, strings.TrimPrefix(p.admin, "http://"))
	for _, probe := range []probe{p.proxy.Startup, p.proxy.Liveness, p.proxy.Readiness} {
		if probe.Exec.Command != nil {
			p.exec(t, probe.Exec.Command...).Wait(t).OK(t)
		} else if probe.Get.Path != "" {
			p.get(t, probe.Get.Port, probe.Get.Path)
		}
	}
}

func (p *pod) stop(t *testing.T) {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	p.Wait(t).OK(t)
}

// exec runs a command in the osproxy container.
func (p *pod) exec(t *testing.T, command ...string) *harness.Process {
	t.Helper()
	user := fmt.Sprintf("--userspec=%d:%d", p.spec.Security.User, p.spec.Security.Group)
	env := append(p.env(p.proxy), "PATH=/usr/sbin:/usr/bin")
	return harness.Start(t, env, "unshare", append([]string{"--mount-proc=" + p.root + "/proc", "chroot", user, p.root}, command...)...)
}

// get fetches a path of the admin listener, which the named port must be.
func (p *pod) get(t *testing.T, port, path string) string {
	t.Helper()
	for _, declared := range p.proxy.Ports {
		if declared.Name == port {
			url := "http://" + p.addresses.Replace("127.0.0.1:"+declared.Number) + path
			if !strings.HasPrefix(url, p.admin) {
				t.Fatalf("port %s is %s, where the admin listener is not", port, declared.Number)
			}
			return harness.FindLab(t).Do(t, http.MethodGet, url, "").Expect(t, http.StatusOK).Body
		}
	}
	t.Fatalf("the container has no port %q", port)
	return ""
}

func (p *pod) env(c container) (env []string) {
	var references []string
	for _, v := range c.Env {
		value := strings.NewReplacer(references...).Replace(p.addresses.Replace(v.Value))
		if v.From.Field.Path == "status.podIP" {
			value = "127.0.0.1"
		}
		env, references = append(env, v.Name+"="+value), append(references, "$("+v.Name+")", value)
	}
	return env
}

// appPaths turns the paths of the app's container into this machine's.
func (p *pod) appPaths() *strings.Replacer {
	var pairs []string
	for _, mount := range p.spec.Containers[0].Mounts {
		pairs = append(pairs, mount.Path, p.volumes[mount.Name])
	}
	return strings.NewReplacer(pairs...)
}
