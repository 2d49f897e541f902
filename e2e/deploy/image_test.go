//go:build e2e

package deploy_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

const systemRoots = "/etc/ssl/certs/ca-certificates.crt"

// buildah keeps its images in a folder of the test's, and needs no container runtime.
type buildah struct{ dir string }

func (b buildah) start(t *testing.T, args ...string) *harness.Process {
	t.Helper()
	env := append(harness.BareEnv(t), "BUILDAH_ISOLATION=chroot", "TMPDIR="+b.dir)
	command := []string{niceness, "buildah", "--storage-driver=vfs", "--root=" + b.dir + "/root", "--runroot=" + b.dir + "/run"}
	return harness.Start(t, env, "nice", append(command, args...)...)
}

func (b buildah) run(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(b.start(t, args...).Wait(t).OK(t))
}

// buildImage builds the Dockerfile with nothing pulled. The builder is busybox
// with this machine's Go mounted in it, and the lab's CA as its system roots.
func (b buildah) buildImage(t *testing.T) {
	t.Helper()
	context := t.TempDir()
	tool(t, "cp", "/bin/busybox", context).OK(t)
	put(t, context+"/roots", harness.ReadFile(t, harness.FindLab(t).CAFile))
	put(t, context+"/Dockerfile", `FROM scratch
COPY busybox /bin/
COPY roots `+systemRoots+`
RUN ["/bin/busybox", "sh", "-c", "/bin/busybox --install -s /bin && mkdir -p /tmp"]
ENV PATH=/goroot/bin:/bin GOMODCACHE=/gomod GOCACHE=/gocache GOPROXY=off GOFLAGS=-buildvcs=false
`)
	b.run(t, "build", "--pull-never", "--tag=localhost/builder", context)

	build(t, "go", "-C", harness.Root(), "mod", "download")
	dirs := strings.Split(build(t, "go", "-C", harness.Root(), "env", "GOROOT", "GOMODCACHE", "GOCACHE"), "\n")
	b.run(t, "build", "--pull-never", "--tag=localhost/osproxy", "--build-arg=BUILDER=localhost/builder", "--build-arg=VERSION=v1.2.3",
		"-v", dirs[0]+":/goroot:ro", "-v", dirs[1]+":/gomod", "-v", dirs[2]+":/gocache", harness.Root())
}

func TestImageServesAsNonRootFromAReadOnlyRoot(t *testing.T) {
	t.Parallel()
	lab, b := harness.FindLab(t), buildah{t.TempDir()}
	// The image's user must be able to reach its own root.
	harness.Check(t, os.Chmod(filepath.Dir(b.dir), 0o755))
	b.buildImage(t)
	type inspection struct {
		OCIv1 struct {
			Config struct {
				User            string
				Entrypoint, Cmd []string
			}
		}
	}
	image := fromJSON[inspection](t, b.run(t, "inspect", "--type=image", "localhost/osproxy")).OCIv1.Config
	if image.User != "65532:65532" {
		t.Errorf("the image runs as %q", image.User)
	}
	container := b.run(t, "from", "--pull-never", "localhost/osproxy")
	root := b.run(t, "mount", container)
	checkImageFiles(t, root)

	listen, admin := harness.FreeAddress(t), harness.FreeAddress(t)
	run := slices.Concat([]string{"run", "--env=OSPROXY_ADMIN_LISTEN=" + admin, container, "--"}, image.Entrypoint)
	// Not through buildah, which on a busy machine can lose the output of a short command.
	mustContain(t, "the version", tool(t, root+image.Entrypoint[0], "--version").OK(t), "v1.2.3")
	// No --upstream-ca: the image's system roots must do.
	b.start(t, slices.Concat(run, image.Cmd, []string{"--auth-url", lab.AuthURL, "--listen", listen})...).AwaitListener(t, admin)
	b.run(t, append(run, "probe")...)
	listNetworks(t, harness.Target{AuthURL: "https://" + listen + "/v3", CAFile: root + "/var/lib/osproxy/ca.pem"}.As(lab.NewUser(t)))
}

// checkImageFiles finds no shell, no library, and only the state open to writing.
func checkImageFiles(t *testing.T, root string) {
	t.Helper()
	var files, writable []string
	harness.Check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if !info.IsDir() {
			files = append(files, strings.TrimPrefix(path, root))
		}
		if info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&0o022 != 0 {
			writable = append(writable, strings.TrimPrefix(path, root))
		}
		return nil
	}))
	if !slices.Equal(files, []string{"/LICENSE", systemRoots, "/osproxy"}) || !slices.Equal(writable, []string{"/var/lib/osproxy"}) {
		t.Errorf("the image contains %q, and its user may write to %q", files, writable)
	}
}
