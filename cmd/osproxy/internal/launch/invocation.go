package launch

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// clientFlags are the options of the openstack command and the older ones that say
// where a cloud is. Each beats the variable of the same name.
var clientFlags = []string{"--os-cloud", "--os-region-name", "--os-auth-url", "--os-cacert", "--os-cert", "--os-key"}

// invocation is a command with its environment.
type invocation struct {
	args, environ []string
}

func (v invocation) variable(name string) string {
	value, _ := v.lookup(name)
	return value
}

// lookup returns a variable. As for os/exec, the last of a name wins.
func (v invocation) lookup(name string) (value string, set bool) {
	for _, pair := range slices.Backward(v.environ) {
		if isVariable(pair, name) {
			return pair[len(name)+1:], true
		}
	}
	return "", false
}

func isVariable(pair, name string) bool {
	key, _, found := strings.Cut(pair, "=")
	return found && (key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name))
}

// setting returns a variable as the command will understand it, under its own options.
func (v invocation) setting(name string) string {
	flag := "--" + strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	if slices.Contains(clientFlags, flag) {
		if value := v.option(flag); value != "" {
			return value
		}
	}
	return v.variable(name)
}

// option returns the value of the last "flag value" or "flag=value".
func (v invocation) option(flag string) (value string) {
	for i, arg := range v.args {
		if attached, ok := strings.CutPrefix(arg, flag+"="); ok {
			value = attached
		} else if arg == flag && i+1 < len(v.args) {
			value = v.args[i+1]
		}
	}
	return value
}

// setOption changes the value of an option, if the command has it.
func (v *invocation) setOption(flag, value string) {
	v.args = slices.Clone(v.args)
	for i, arg := range v.args {
		if strings.HasPrefix(arg, flag+"=") {
			v.args[i] = flag + "=" + value
		} else if arg == flag && i+1 < len(v.args) {
			v.args[i+1] = value
		}
	}
}

func (v *invocation) export(value string, names ...string) {
	for _, name := range names {
		v.unset(name)
		v.environ = append(v.environ, name+"="+value)
	}
}

func (v *invocation) unset(name string) {
	v.environ = slices.DeleteFunc(slices.Clone(v.environ), func(pair string) bool { return isVariable(pair, name) })
}

// workingFolder is where Terraform's provider will look for clouds.yaml. It is empty for our own.
func (v invocation) workingFolder() string { return absolute(v.option("-chdir")) }

// hasVariableCloud reports whether openstacksdk makes a cloud of the OS_* variables.
// That cloud displaces a lone entry of clouds.yaml, and breaks a walk over all clouds.
func (v invocation) hasVariableCloud() bool {
	selectors := []string{"OS_CLOUD", "OS_CLOUD_NAME", "OS_REGION_NAME", "OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE"}
	return slices.ContainsFunc(v.environ, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		ignored := strings.HasPrefix(name, "OS_TEST") || strings.HasPrefix(name, "OS_STD") || slices.Contains(selectors, name)
		return strings.HasPrefix(name, "OS_") && !ignored
	})
}

func (v invocation) program() string { return strings.TrimSuffix(filepath.Base(v.args[0]), ".exe") }

func (v invocation) inCI() bool {
	return !slices.Contains([]string{"", "0", "false"}, strings.ToLower(v.variable("CI")))
}
