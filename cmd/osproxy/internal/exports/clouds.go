package exports

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/internal/clouds"
)

// Login plugins name their own secrets, so a setting is printed only if its name shows that it is none.
var (
	publicName = regexp.MustCompile(`(^|_)(id|name|username|domain|scope|type|version|interface|format|source|timeout|retries|delay|concurrency|limit|provider|protocol|methods|regions|networks|profile|cloud)$` +
		`|^(cert|key|discovery_endpoint|access_token_endpoint|identity_provider_url)$`)
	secretName = regexp.MustCompile(`(password|passcode|secret|token|key)_id$`)
	// A URL may contain a password, and Terraform takes a key itself in place of its file.
	secretValue = regexp.MustCompile(`://.*@|PRIVATE KEY`)
	// loginName is a setting that Go clients read only under auth.
	loginName = regexp.MustCompile(`^(user|project|tenant|domain|default_domain|system_scope|trust|application_credential|identity_provider|protocol|client_id|discovery|openid|access_token)`)
)

// replaced are the settings that say where the cloud or its entry is, and how to trust it.
var replaced = []string{"auth_url", "cacert", "verify", "insecure", "cloud_name", "client_config_file", "client_secure_file"}

// entry is a cloud in clouds.yaml. Values stay nodes, so that a name such as 0123 is written as it was read.
type entry struct {
	Auth  map[string]yaml.Node `yaml:"auth"`
	Other map[string]yaml.Node `yaml:",inline"`
}

// cloudsYAML keeps the current cloud's name, so that its entry in secure.yaml still applies.
// A comment names each setting that it leaves out.
func (t Target) cloudsYAML() (string, error) {
	cloud, err := clouds.Current(os.Getenv)
	if err != nil {
		return "", err
	}
	settings, err := settingsOf(cloud)
	if err != nil {
		return "", err
	}
	printed := entry{Auth: map[string]yaml.Node{"auth_url": scalar(t.AuthURL)}, Other: map[string]yaml.Node{}}
	if t.CAFile != "" {
		printed.Other["cacert"] = scalar(t.CAFile)
	}
	var leftOut []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		switch {
		case slices.Contains(replaced, name):
		case !isPublic(name, value):
			leftOut = append(leftOut, name)
		case loginName.MatchString(name):
			printed.Auth[name] = value
		default:
			printed.Other[name] = value
		}
	}

	var text strings.Builder
	if len(leftOut) > 0 {
		fmt.Fprintf(&text, "# Left out, as they may be secret or lead past the proxy: %q\n", leftOut)
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = encoder.Encode(map[string]map[string]entry{"clouds": {cmp.Or(cloud.Name, "osproxy"): printed}})
	return text.String(), err
}

// settingsOf returns a cloud's settings in one mapping, with what the OS_* variables add.
func settingsOf(cloud clouds.Cloud) (map[string]yaml.Node, error) {
	settings := map[string]yaml.Node{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "OS_") && name != "OS_CLOUD" && value != "" {
			settings[strings.ToLower(name[len("OS_"):])] = scalar(value)
		}
	}
	text, err := cloud.YAML()
	if err != nil {
		return nil, err
	}
	var written entry
	if err := yaml.Unmarshal(text, &written); err != nil {
		return nil, fmt.Errorf("the cloud %q: auth must be a mapping", cloud.Name) // err would quote a value
	}
	for _, mapping := range []map[string]yaml.Node{written.Other, written.Auth} {
		for name, value := range mapping {
			if value.Tag != "!!null" && (value.Value != "" || len(value.Content) > 0) {
				settings[strings.ReplaceAll(name, "-", "_")] = value
			}
		}
	}
	// Go clients take a tenant from variables, but only a project from clouds.yaml.
	for old, current := range map[string]string{"tenant_id": "project_id", "tenant_name": "project_name"} {
		if settings[current].Value == "" && settings[old].Value != "" {
			settings[current] = settings[old]
		}
	}
	return settings, nil
}

// isPublic is true of a setting that contains no secret and no endpoint, at any depth.
func isPublic(name string, value yaml.Node) bool {
	switch value.Kind {
	case yaml.SequenceNode:
		return !slices.ContainsFunc(value.Content, func(item *yaml.Node) bool { return !isPublic(name, *item) })
	case yaml.MappingNode:
		for pair := range slices.Chunk(value.Content, 2) {
			if !isPublic(strings.ReplaceAll(pair[0].Value, "-", "_"), *pair[1]) {
				return false
			}
		}
		return true
	}
	isSwitch := value.Tag == "!!bool" && !strings.Contains(name, "password")
	return isSwitch || publicName.MatchString(name) && !secretName.MatchString(name) && !secretValue.MatchString(value.Value)
}

// scalar quotes text if any client would take it for something else.
func scalar(text string) (node yaml.Node) {
	_ = node.Encode(text) // a string always encodes
	return node
}
