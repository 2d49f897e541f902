package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/child"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/internal/config"
)

// A launcher is this program under a client's name, first on the command's PATH. It tells the
// proxy of the clouds and CAs of that moment and folder, and then becomes the client.
var (
	launched = []string{"terraform", "tofu", "packer", "openstack"}
	// goClients prefer OS_CACERT to the cacert of clouds.yaml.
	goClients = []string{"terraform", "tofu", "packer", "terragrunt", "pulumi"}
)

// addLaunchers gives each launcher a folder of its own, which it can take off PATH.
func (a *arrangement) addLaunchers() {
	if a.rewriteURLs { // only the clouds that were named are guarded
		return
	}
	for _, name := range launched {
		if program, hasLauncher, _ := findProgram(name, a.command.variable("PATH")); program != "" && !hasLauncher {
			a.fail(a.folder.AddProgram(filepath.Join(name, name)))
			a.prepend("PATH", filepath.Join(string(a.folder), name))
		}
	}
}

// IsLauncher reports whether this program was started under a client's name.
func IsLauncher(args []string) bool {
	return len(args) > 0 && slices.Contains(launched, invocation{args: args}.program())
}

// RunLauncher becomes the client that args name. Only on Windows does it return after a client that ran.
func RunLauncher(args, environ []string) (child.Status, error) {
	command := invocation{slices.Clone(args), environ}
	name := command.program()
	program, _, path := findProgram(name, command.variable("PATH"))
	if program == "" {
		return child.Status{Code: child.NotFound}, fmt.Errorf("%s is not on PATH", name)
	}
	command.args[0] = program
	// A version manager's shim looks for the program on PATH, and must not find the launcher again.
	command.export(path, "PATH")
	command, err := arrangeLauncher(command)
	if err != nil {
		return child.Status{Code: 1}, err
	}
	return child.Become(command.args, command.environ)
}

// arrangeLauncher leaves the command as it is if it cannot help: after the run's end, or as another user.
func arrangeLauncher(command invocation) (invocation, error) {
	outer, folder := intercept.Outer(command.variable(proxyVariable)), child.Folder(command.variable(folderVariable))
	if outer == "" || folder == "" {
		return command, nil
	}
	selected, err := selectClouds(Options{Config: new(config.Default()), Args: command.args, Environ: command.environ})
	if err != nil {
		return command, err
	}
	a := &arrangement{selection: selected, server: outer, folder: folder, goos: runtime.GOOS}
	arranged, err := a.forLauncher()
	if errors.Is(err, errUnguarded) {
		return command, err
	}
	if err != nil {
		arranged = command
		a.warn(command.program() + " starts without its launcher's help: " + err.Error())
	}
	for _, warning := range a.warnings {
		outer.Warn(warning) // this standard error may be a script's input
	}
	return arranged, nil
}

// findProgram returns the program that a launcher stands for, or nothing, and PATH without that launcher.
// A program before the launcher comes last: it may be a wrapper that has called the launcher.
func findProgram(name, path string) (program string, hasLauncher bool, rest string) {
	folders := filepath.SplitList(path)
	self, _ := os.Executable() // if it is unknown, nothing is the same file
	isLauncher := func(folder string) bool { return sameFile(programIn(folder, name), self) }
	at := slices.IndexFunc(folders, isLauncher)
	for _, folder := range slices.Concat(folders[at+1:], folders[:at+1]) {
		if program = programIn(folder, name); program != "" && !sameFile(program, self) {
			return program, at >= 0, strings.Join(slices.DeleteFunc(folders, isLauncher), string(os.PathListSeparator))
		}
	}
	return "", at >= 0, path
}

func programIn(folder, name string) string {
	program, _ := exec.LookPath(absolute(filepath.Join(folder, name))) // empty if there is none
	return program
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
