package exports

import (
	"fmt"
	"os"
	"strings"
)

// Formats lists what Render can write.
func Formats() []string {
	return []string{"sh", "fish", "powershell", "clouds.yaml", "cloud.conf", "terraform"}
}

// Render writes the target in a format. It prints no secret, and every value stays text.
func (t Target) Render(format string) (string, error) {
	switch strings.ToLower(strings.TrimSpace(format)) {
	case "sh", "bash", "zsh":
		return Shell(t.Variables(os.Getenv)...), nil
	case "fish":
		return lines("set -gx %s '%s';\n", t.Variables(os.Getenv), `\`, `\\`, `'`, `\'`), nil
	case "powershell", "pwsh":
		// PowerShell also ends a string at a typographic quote.
		return lines("$env:%s = '%s'\n", t.Variables(os.Getenv), `'`, `''`, "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛"), nil
	case "clouds.yaml":
		return t.cloudsYAML()
	case "cloud.conf":
		settings := []Variable{{"auth-url", t.AuthURL}, {"ca-file", t.CAFile}}
		return "[Global]\n" + lines("%s = \"%s\"\n", settings, `\`, `\\`, `"`, `\"`, "\n", `\n`), nil
	case "terraform", "tofu":
		settings := []Variable{{"auth_url", t.AuthURL}, {"cacert_file", t.CAFile}}
		body := lines("  %-11s = \"%s\"\n", settings, `\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "${", "$${", "%{", "%%{")
		return "provider \"openstack\" {\n" + body + "}\n", nil
	}
	return "", fmt.Errorf("%q is not one of the formats %s", format, strings.Join(Formats(), ", "))
}

// Shell writes sh's exports for the variables that have a value.
func Shell(variables ...Variable) string { return lines("export %s='%s'\n", variables, `'`, `'\''`) }

// lines formats each setting that has a value. escapes are pairs of old and new text.
func lines(layout string, settings []Variable, escapes ...string) string {
	var text strings.Builder
	for _, setting := range settings {
		if setting.Value != "" {
			fmt.Fprintf(&text, layout, setting.Name, strings.NewReplacer(escapes...).Replace(setting.Value))
		}
	}
	return text.String()
}
