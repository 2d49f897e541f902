package launch

import (
	"cmp"
	"os"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/child"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
)

// What a run tells an exec, a launcher or the Python hook inside it.
const (
	proxyVariable  = "OSPROXY_EXEC"
	folderVariable = "OSPROXY_EXEC_FOLDER"
	// originalPrefix and a CA variable's name keep the value that the user had given it.
	originalPrefix = "OSPROXY_EXEC_ORIGINAL_"
)

// proxyServer is this run's proxy, or that of the run that it is inside.
type proxyServer interface {
	URL() string
	CA() ([]byte, error)
	Add(intercept.Cloud) (redirectURL string, err error)
	Warn(sentence string)
}

// arrangement tells a proxy of a command's clouds, and the command of the proxy. It changes
// where the command connects and whom it trusts, and never which credentials it finds.
type arrangement struct {
	*selection
	server proxyServer
	folder child.Folder
	// writeCopy is nil for a launcher, which does not stay to keep one.
	writeCopy func(original, name string, content []byte) (path string, err error)
	// goos is the system that the command runs on.
	goos string

	result   invocation // the command as it must run
	ca       string     // PEM text that every client must trust
	bundle   string     // the file with ca, the system's roots and the clients' own CAs
	entryCAs []string   // the cacert of each entry of clouds.yaml
	// err is the first failure. After it, no file is written and no cloud is added.
	err error
}

// forCommand returns the command of an exec as it must run.
func (a *arrangement) forCommand() (invocation, error) {
	return a.take(
		a.makeBundle,
		a.setProxy,      // every client
		a.addClouds,     // the proxy, and the clients that it must redirect
		a.addEntries,    // the same, for clouds.yaml
		a.setCAs,        // Go, Python, curl, Node, git and the AWS SDKs
		a.setCACert,     // OpenStack's clients
		a.addPythonHook, // Python programs that name a CA themselves
		a.addLaunchers,  // the programs that read the clouds.yaml of the folder that they start in
	)
}

// forLauncher takes those steps again whose result depends on the moment and the folder.
// The proxy variables stay: a script that has changed them meant it.
func (a *arrangement) forLauncher() (invocation, error) {
	return a.take(a.makeBundle, a.addClouds, a.addEntries, a.setCAs, a.setCACert)
}

func (a *arrangement) take(steps ...func()) (invocation, error) {
	a.result = a.command
	a.result.export(string(a.folder), folderVariable)
	for _, step := range steps {
		if a.err == nil {
			step()
		}
	}
	return a.result, a.err
}

func (a *arrangement) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *arrangement) setProxy() {
	a.result.export(a.server.URL(), proxyVariable)
	if !a.rewriteURLs {
		a.result.export(a.server.URL(), "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
		// The user's own NO_PROXY applies where the proxy dials out, or a cloud in it would go unguarded.
		a.result.export("localhost,127.0.0.1,::1", "NO_PROXY", "no_proxy")
	}
}

func (a *arrangement) write(name string, content []byte) (path string) {
	path, err := a.folder.Write(name, content)
	a.fail(err)
	return path
}

// prepend puts a folder first in a variable such as PATH.
func (a *arrangement) prepend(name, folder string) {
	if rest := a.result.variable(name); rest != "" {
		folder += string(os.PathListSeparator) + rest
	}
	a.result.export(folder, name)
}
