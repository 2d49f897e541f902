//go:build e2e

package follow_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"

	"github.com/osproxy/osproxy/e2e/harness"
)

// pod is testdata/controller, with a sidecar that follows its cloud.conf.
type pod struct {
	*testing.T
	proxy  *harness.Proxy
	mount  mount
	user   harness.User
	input  io.Writer
	output *bufio.Reader
}

func startPod(t *testing.T, user harness.User, settings string) *pod {
	p := &pod{T: t, user: user, mount: mount(t.TempDir())}
	path := filepath.Join(string(p.mount), "cloud.conf")
	p.proxy = harness.FindLab(t).NewProxy(t, "--follow="+path, "--lockout-threshold=3")
	p.save(settings)
	p.proxy.Start(t)
	p.startController(path)
	p.works("list")
	return p
}

func (p *pod) save(settings string) {
	text := fmt.Sprintf("[Global]\nauth-url = https://%s/v3\nca-file = %s/ca.pem\n%s\n[LoadBalancer]\nenabled = false\n", p.proxy.Listen, p.proxy.StateDir, settings)
	p.mount.set(p.T, map[string]string{"cloud.conf": strings.ReplaceAll(text, "\n", "\r\n")})
}

func withPassword(user harness.User, password string) string {
	return fmt.Sprintf("username = %s\npassword = %q\ntenant-name = %s\ndomain-name = Default", user.Name, password, user.Project)
}

func (a application) settings() string {
	return fmt.Sprintf("application-credential-id = %s\napplication-credential-secret = %q", a.id, a.secret)
}

var buildController = sync.OnceValues(func() (string, error) {
	test, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(test), "controller") // go test removes that folder
	if out, err := exec.Command("go", "build", "-C", "testdata/controller", "-buildvcs=false", "-o", path).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the controller: %w\n%s", err, out)
	}
	return path, nil
})

func (p *pod) startController(cloudConf string) {
	program, err := buildController()
	harness.Check(p, err)
	cmd := exec.CommandContext(p.Context(), program, cloudConf)
	cmd.Env, cmd.Stderr = harness.BareEnv(p), p.Output()
	p.input, err = cmd.StdinPipe()
	harness.Check(p, err)
	output, err := cmd.StdoutPipe()
	harness.Check(p, err)
	p.output = bufio.NewReader(output)
	harness.Check(p, cmd.Start())
	p.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
}

// call returns the project that the controller acts in, or its error.
func (p *pod) call(command string) string {
	_, err := fmt.Fprintln(p.input, command)
	harness.Check(p, err)
	line, err := p.output.ReadString('\n')
	harness.Check(p, err)
	return strings.TrimSpace(line)
}

func (p *pod) works(command string) {
	p.Helper()
	if got := p.call(command); got != p.user.ProjectID {
		p.Fatalf("the controller does not act in its project: %s", got)
	}
}

func (p *pod) fails() {
	p.Helper()
	if got := p.call("list"); !strings.Contains(got, "Unable to re-authenticate") {
		p.Fatalf("the controller's login did not fail: %s", got)
	}
}

func TestAControllerOutlivesTwoRotationsAndARollback(t *testing.T) {
	for _, fileFirst := range []bool{false, true} {
		t.Run(fmt.Sprint("file first: ", fileFirst), func(t *testing.T) {
			t.Parallel()
			user := harness.FindLab(t).NewUser(t)
			p := startPod(t, user, withPassword(user, user.Password))
			for _, password := range []string{awkward(), awkward(), user.Password} {
				if fileFirst {
					p.save(withPassword(user, password))
					p.works("expire")
					setPassword(t, user, password)
				} else {
					setPassword(t, user, password)
					for range 6 {
						p.fails()
					}
					p.save(withPassword(user, password))
				}
				p.works("list")
				wantNoFailures(t, user)
			}
			if got, want := p.proxy.Metric(t, "osproxy_followed_logins_total"), map[bool]float64{false: 2, true: 4}[fileFirst]; got != want {
				t.Errorf("%v logins were followed, want %v", got, want)
			}
			wantLog(t, p.proxy.Stderr(t), "audit: login followed", user.Name+"@Default", "controller/")
		})
	}
}

func TestAControllerOutlivesSwapsOfApplicationCredentialsInItsProject(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	first, second, third := newApplication(t, user), newApplication(t, user), newApplication(t, user)
	p := startPod(t, user, first.settings())

	p.save(second.settings())
	first.delete(t, user)
	p.works("list")

	second.delete(t, user)
	p.fails()
	p.save(newApplication(t, inAnotherProject(t, user)).settings())
	p.fails()
	p.save(third.settings())
	p.works("list")
	wantLog(t, p.proxy.Stderr(t), "audit: login not followed")
}

func inAnotherProject(t *testing.T, user harness.User) harness.User {
	keystone := harness.FindLab(t).Keystone(t)
	project, err := projects.Create(t.Context(), keystone, projects.CreateOpts{Name: harness.UniqueName("project")}).Extract()
	harness.Check(t, err)
	page, err := roles.List(keystone, roles.ListOpts{Name: "member"}).AllPages(t.Context())
	harness.Check(t, err)
	member, err := roles.ExtractRoles(page)
	harness.Check(t, err)
	harness.Check(t, roles.Assign(t.Context(), keystone, member[0].ID, roles.AssignOpts{UserID: user.ID, ProjectID: project.ID}).Err)
	user.ProjectID, user.Project = project.ID, project.Name
	return user
}

func TestABrokenFileChangesNothing(t *testing.T) {
	t.Parallel()
	user, password := harness.FindLab(t).NewUser(t), awkward()
	p := startPod(t, user, withPassword(user, user.Password))
	setPassword(t, user, password)
	for _, files := range []map[string]string{nil, {"cloud.conf": ""}, {"cloud.conf": "[Global]\npassword = \"" + password[:10]}} {
		p.mount.set(t, files)
		p.fails()
	}
	p.save(withPassword(harness.User{Name: "other"}, password))
	p.fails()
	p.save(withPassword(user, password))
	p.works("list")
	wantNoFailures(t, user)
	wantLog(t, p.proxy.Stderr(t), "no such file", "it has no auth URL", "see line 2", "names another user")
}

func TestOnlyTheFilesOwnLoginsAreFollowed(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, other, password := lab.NewUser(t), lab.NewUser(t), awkward()
	folder := mount(t.TempDir())
	save := func(password string) {
		folder.set(t, map[string]string{"OS_AUTH_URL": lab.AuthURL + "\n", "OS_USER_ID": user.ID + "\n", "OS_PASSWORD": password + "\n"})
	}
	save(user.Password)
	proxy := lab.StartProxy(t, "--follow="+string(folder))
	save(password)
	setPassword(t, user, password)
	setPassword(t, other, password)
	login := func(id, password string) harness.Response {
		return proxy.PostLogin(t, fmt.Sprintf(`{"auth": {"identity": {"methods": ["password"], "password": {"user": {"id": %q, "password": %q}}}}}`, id, password))
	}

	login(user.ID, "never in the file").Expect(t, http.StatusUnauthorized)
	login(other.ID, user.Password).Expect(t, http.StatusUnauthorized)
	change := fmt.Sprintf(`{"user": {"original_password": %q, "password": "mine"}}`, user.Password)
	proxy.Do(t, http.MethodPost, proxy.AuthURL+"/users/"+user.ID+"/password", change).Expect(t, http.StatusUnauthorized)
	login(user.ID, user.Password).Expect(t, http.StatusCreated)
	wantNoFailures(t, user)
}

func TestOnlyALoopbackListenerFollows(t *testing.T) {
	t.Parallel()
	proxy := harness.FindLab(t).NewProxy(t, "--follow=cloud.conf")
	// No machine has this name, so nothing could listen there if the check were gone.
	proxy.Command(t, "serve", "--listen=osproxy.invalid:5443").Fails(t, "--follow: it keeps an old secret working", "needs a loopback listener")
	proxy.Command(t, "serve", harness.YAML(t, "trusted_proxies: 127.0.0.1")).Fails(t, "--follow", "cannot be used with trusted_proxies")
}
