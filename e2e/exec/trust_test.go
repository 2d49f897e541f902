//go:build e2e

package exec_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// bucket is enough of S3 for Terraform's backend. The lab's Swift has no S3 API.
type bucket struct{ objects sync.Map }

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	object, exists := b.objects.Load(r.URL.Path)
	switch {
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		b.objects.Store(r.URL.Path, string(body))
	case r.URL.Query().Has("list-type"):
		_, _ = io.WriteString(w, "<ListBucketResult></ListBucketResult>")
	case exists:
		_, _ = fmt.Fprint(w, object)
	default:
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
	}
}

// The bucket shares Keystone's origin, so the proxy answers for it.
func TestStateInS3IsSavedWithAWSCABundle(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	services := http.NewServeMux()
	services.Handle("/", lab.Forward(t, harness.Keystone))
	states := &bucket{}
	services.Handle("/states", states)
	services.Handle("/states/", states)
	origin := harness.WithHost(lab.StartFront(t, services), harness.CloudHost)

	user := lab.NewUser(t)
	s := newShell(t, harness.Target{AuthURL: origin + "/identity/v3", CAFile: lab.CAFile}.As(user).Env(t))
	s, dir, tofu := s.with("SSL_CERT_FILE=", "AWS_CA_BUNDLE="+lab.CAFile, "AWS_EC2_METADATA_DISABLED=true").
		tofu(t, `resource "openstack_networking_network_v2" "kept" { name = "kept" }`)
	shell{home: dir}.write(t, "backend.tf", fmt.Sprintf(`terraform {
  backend "s3" {
    endpoints                   = { s3 = %q }
    bucket                      = "states"
    key                         = "state"
    region                      = "us-east-1"
    access_key                  = "access"
    secret_key                  = "secret"
    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
  }
}`, origin))
	proxied(t, s.exec(t, append(tofu, "init")...))
	proxied(t, s.exec(t, append(tofu, "apply", "-auto-approve")...))
	harness.Run(t, s.env, tofu[0], tofu[1], "plan", "-detailed-exitcode").OK(t)
	wantText(t, proxied(t, s.exec(t, append(tofu, "destroy", "-auto-approve")...)), "1 destroyed")
}

func TestAnotherUserCanReadTheBundle(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	// Neither a private TMPDIR nor a strict umask may hide it.
	s := newShell(t, lab.Named(harness.CloudHost).As(user).Env(t)).with("TMPDIR=" + t.TempDir())
	command := append([]string{"-c", `umask 077 && exec "$@"`, "sh", harness.Binary(t), "exec", "sudo", "-E", "-u", "nobody"}, login(user)...)
	wantText(t, proxied(t, harness.Run(t, s.env, "sh", command...)), user.ID)
}

func TestACopyIsAsReadableAsItsOriginal(t *testing.T) {
	t.Parallel()
	folder, err := os.MkdirTemp("", "clouds") // t.TempDir is private
	harness.Check(t, err)
	defer os.RemoveAll(folder)
	file, entry := filepath.Join(folder, "clouds.yaml"), cloudEntry(harness.FindLab(t).Target, nobody(), "")
	harness.Check(t, os.WriteFile(file, []byte("clouds: {lab: "+entry+"}"), 0o600))
	s := newShell(t, harness.BareEnv(t)).with("OS_CLIENT_CONFIG_FILE=" + file)
	for _, test := range []struct {
		folder, file os.FileMode
		want         string
	}{{0o755, 0o644, "auth_url"}, {0o755, 0o600, "denied"}, {0o700, 0o644, "denied"}} {
		harness.Check(t, errors.Join(os.Chmod(folder, test.folder), os.Chmod(file, test.file)))
		read := s.exec(t, "sudo", "-E", "-u", "nobody", "sh", "-c", `echo "$OS_CLIENT_CONFIG_FILE"; cat "$OS_CLIENT_CONFIG_FILE" 2>&1`)
		wantText(t, read.Stdout, "/copies/clouds.yaml", test.want)
	}
}

func TestGitKeepsItsOwnCA(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	commit := strings.Repeat("1", 40)
	services := http.NewServeMux()
	services.Handle("/", lab.Forward(t, harness.Keystone))
	services.HandleFunc("/modules.git/info/refs", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, commit+"\trefs/heads/main\n") })
	origin := harness.WithHost(lab.StartFront(t, services), harness.CloudHost)
	s := newShell(t, harness.BareEnv(t)).with("OS_AUTH_URL="+origin+"/identity", "GIT_SSL_CAINFO="+lab.CAFile)
	wantText(t, proxied(t, s.exec(t, "git", "ls-remote", origin+"/modules.git")), commit)
}
