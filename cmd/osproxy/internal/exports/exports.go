// Package exports tells clients of every kind where the proxy is.
package exports

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Target is the proxy as a client sees it.
type Target struct {
	AuthURL string
	CAFile  string // empty if the client needs none
}

type setting struct{ name, value string }

// A syntax is how a language writes one setting, so that its value stays text.
type syntax struct {
	layout string
	escape *strings.Replacer
}

var (
	sh   = syntax{"export %s='%s'\n", strings.NewReplacer(`'`, `'\''`)}
	fish = syntax{"set -gx %s '%s';\n", strings.NewReplacer(`\`, `\\`, `'`, `\'`)}
	// PowerShell also ends a string at a typographic quote.
	powerShell = syntax{"$env:%s = '%s'\n", strings.NewReplacer(`'`, `''`, "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")}
	ini        = syntax{"%s = \"%s\"\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)}
	hcl        = syntax{"  %-11s = \"%s\"\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "${", "$${", "%{", "%%{")}
)

// write formats each setting that has a value.
func (s syntax) write(settings []setting) string {
	var text strings.Builder
	for _, setting := range settings {
		if setting.value != "" {
			fmt.Fprintf(&text, s.layout, setting.name, s.escape.Replace(setting.value))
		}
	}
	return text.String()
}

// Formats lists what Render can write.
func Formats() []string {
	return []string{"sh", "fish", "powershell", "clouds.yaml", "cloud.conf", "terraform"}
}

// Render writes the target in a format, for a client in this process's environment. It prints no secret.
func (t Target) Render(format string) (string, error) {
	switch strings.ToLower(strings.TrimSpace(format)) {
	case "sh", "bash", "zsh":
		return sh.write(t.variables()), nil
	case "fish":
		return fish.write(t.variables()), nil
	case "powershell", "pwsh":
		return powerShell.write(t.variables()), nil
	case "clouds.yaml":
		return t.cloudsYAML()
	case "cloud.conf":
		return "[Global]\n" + ini.write([]setting{{"auth-url", t.AuthURL}, {"ca-file", t.CAFile}}), nil
	case "terraform", "tofu":
		return "provider \"openstack\" {\n" + hcl.write([]setting{{"auth_url", t.AuthURL}, {"cacert_file", t.CAFile}}) + "}\n", nil
	}
	return "", fmt.Errorf("%q is not one of the formats %s", format, strings.Join(Formats(), ", "))
}

// Brief returns the two exports that most clients need, for sh.
func (t Target) Brief() string {
	return sh.write([]setting{{"OS_AUTH_URL", t.AuthURL}, {"OS_CACERT", t.CAFile}})
}

// variables names the CA once for each family of clients, and NO_PROXY in both of the spellings that they prefer.
func (t Target) variables() []setting {
	direct := NoProxy(os.Getenv, t.AuthURL)
	if direct == "*" {
		direct = "" // There is nothing to add.
	}
	return []setting{
		{"OS_AUTH_URL", t.AuthURL},
		{"OS_CACERT", t.CAFile}, {"REQUESTS_CA_BUNDLE", t.CAFile}, {"SSL_CERT_FILE", t.CAFile},
		{"NO_PROXY", direct}, {"no_proxy", direct},
	}
}

// NoProxy returns the hosts of NO_PROXY and no_proxy, with that of link added.
func NoProxy(getenv func(string) string, link string) string {
	u, _ := url.Parse(link) // It is one of the proxy's own.
	var hosts []string
	for host := range strings.SplitSeq(getenv("NO_PROXY")+","+getenv("no_proxy")+","+u.Hostname(), ",") {
		host = strings.TrimSpace(host)
		if host == "*" { // which most clients honour only alone
			return host
		}
		if host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return strings.Join(hosts, ",")
}
