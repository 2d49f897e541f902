//go:build e2e

package deploy_test

import (
	"debug/pe"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestInstallFromAnArchive(t *testing.T) {
	t.Parallel()
	dist, home := t.TempDir(), t.TempDir()
	// Each further platform would cost most of a minute on a cold cache.
	build(t, "make", "-C", harness.Root(), "dist", "DIST="+dist, "VERSION=v1.2.3", "PLATFORMS=linux/"+runtime.GOARCH+" windows/amd64")
	linux, windows := "osproxy_v1.2.3_linux_"+runtime.GOARCH, "osproxy_v1.2.3_windows_amd64"
	checked := tool(t, "env", "-C", dist, "sha256sum", "--check", "--strict", "SHA256SUMS").OK(t)
	mustContain(t, "sha256sum's report", checked, linux+".tar.gz: OK", windows+".zip: OK")

	tool(t, "unzip", filepath.Join(dist, windows+".zip"), "-d", home).OK(t)
	exe, err := pe.Open(filepath.Join(home, windows, "osproxy.exe"))
	harness.Check(t, err)
	harness.Check(t, exe.Close())

	tool(t, "tar", "-xf", filepath.Join(dist, linux+".tar.gz"), "-C", home).OK(t)
	for _, name := range []string{"LICENSE", "config.example.yaml", "osproxy.service"} {
		harness.ReadFile(t, filepath.Join(home, linux, name))
	}
	checkManual(t, filepath.Join(home, linux))
	checkManual(t, filepath.Join(home, windows))
	binary := filepath.Join(home, linux, "osproxy")
	mustContain(t, "the version", tool(t, binary, "--version").OK(t), "v1.2.3")
	mustContain(t, "the version", tool(t, binary, "version").OK(t), "v1.2.3")
	checkInstalled(t, binary)
}

// checkManual follows every link of an unpacked manual, but those into the Go source.
func checkManual(t *testing.T, root string) {
	t.Helper()
	pages, err := filepath.Glob(root + "/docs/*.md")
	harness.Check(t, err)
	link := regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	for _, page := range append(pages, root+"/README.md") {
		for _, match := range link.FindAllStringSubmatch(harness.ReadFile(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil && filepath.Ext(match[1]) != ".go" {
				t.Errorf("%s links to %s, which is not in the archive", page, match[1])
			}
		}
	}
}

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	env := append(harness.BareEnv(t), "PATH="+filepath.Dir(harness.Binary(t))+":"+os.Getenv("PATH"))
	const fish = `osproxy completion fish | source; complete --do-complete 'osproxy env --format power'`
	mustContain(t, "fish's offer", harness.Run(t, env, "fish", "--no-config", "-c", fish).OK(t), "powershell")
	const bash = `source /usr/share/bash-completion/bash_completion; source <(osproxy completion bash)
		COMP_WORDS=(osproxy vers) COMP_CWORD=1 COMP_LINE='osproxy vers' COMP_POINT=12
		__start_osproxy; echo "${COMPREPLY[@]}"`
	mustContain(t, "bash's offer", harness.Run(t, env, "bash", "-c", bash).OK(t), "version")
}

// A clone has only what is committed.
func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	clone, binary := filepath.Join(t.TempDir(), "clone"), filepath.Join(t.TempDir(), "osproxy")
	tool(t, "git", "clone", "--depth=1", "file://"+harness.Root(), clone).OK(t)
	build(t, "make", "-C", clone, "build")
	tool(t, "install", filepath.Join(clone, "osproxy"), binary).OK(t)
	harness.Check(t, os.RemoveAll(clone))
	checkInstalled(t, binary)
}

func checkInstalled(t *testing.T, binary string) {
	t.Helper()
	mustContain(t, "the demo's output", tool(t, binary, "demo").OK(t), "LOCKED", "through osproxy")

	lab, home, listen := harness.FindLab(t), t.TempDir(), harness.FreeAddress(t)
	harness.Start(t, []string{"HOME=" + home}, binary, "serve", "--auth-url", lab.AuthURL, "--upstream-ca", lab.CAFile,
		"--listen", listen, "--admin-listen", "off").AwaitListener(t, listen)
	proxy := harness.Target{AuthURL: "https://" + listen + "/v3", CAFile: home + "/.local/state/osproxy/ca.pem"}
	listNetworks(t, proxy.As(lab.NewUser(t)))
}

func TestWorkflowIsValidAndCallsCI(t *testing.T) {
	t.Parallel()
	workflow := source(".github/workflows/ci.yaml")
	tool(t, "actionlint", workflow).OK(t)
	mustContain(t, "the workflow", harness.ReadFile(t, workflow), "run: bash .ci/run")
}
