package follow

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"gopkg.in/gcfg.v1"

	"github.com/osproxy/osproxy/internal/clouds"
)

var (
	// cloudConfStart is a section's header, after any comments. No clouds.yaml starts so.
	cloudConfStart = regexp.MustCompile(`^(\s*[#;].*\n)*\s*\[`)
	errorLine      = regexp.MustCompile(`^\d+`)
)

// cloudConf is what concerns logins in cloud-provider-openstack's file.
// Beside [Global], its Cinder plugin takes [Global "name"].
type cloudConf struct {
	Global map[string]*struct {
		AuthURL           string `gcfg:"auth-url"`
		UserID            string `gcfg:"user-id"`
		Username          string
		Password          string
		DomainID          string `gcfg:"domain-id"`
		DomainName        string `gcfg:"domain-name"`
		UserDomainID      string `gcfg:"user-domain-id"`
		UserDomainName    string `gcfg:"user-domain-name"`
		ApplicationID     string `gcfg:"application-credential-id"`
		ApplicationName   string `gcfg:"application-credential-name"`
		ApplicationSecret string `gcfg:"application-credential-secret"`
	}
}

// readCloudConf uses that client's own parser, so quotes and comments mean the same to both.
func readCloudConf(text []byte) (entries []clouds.Cloud, err error) {
	var conf cloudConf
	if err := gcfg.FatalOnly(gcfg.ReadStringInto(&conf, string(text))); err != nil {
		// The rest of the message may quote a secret.
		if line := errorLine.FindString(err.Error()); line != "" {
			return nil, fmt.Errorf("it is not a valid cloud.conf: see line %s", line)
		}
		return nil, errors.New("it is not a valid cloud.conf: a key has no value")
	}
	for _, name := range slices.Sorted(maps.Keys(conf.Global)) {
		section := conf.Global[name]
		entries = append(entries, variables{
			"OS_AUTH_URL": section.AuthURL, "OS_USER_ID": section.UserID, "OS_USERNAME": section.Username, "OS_PASSWORD": section.Password,
			"OS_DOMAIN_ID": section.DomainID, "OS_DOMAIN_NAME": section.DomainName,
			"OS_USER_DOMAIN_ID": section.UserDomainID, "OS_USER_DOMAIN_NAME": section.UserDomainName,
			"OS_APPLICATION_CREDENTIAL_ID": section.ApplicationID, "OS_APPLICATION_CREDENTIAL_NAME": section.ApplicationName,
			"OS_APPLICATION_CREDENTIAL_SECRET": section.ApplicationSecret,
		}.cloud(name))
	}
	return entries, nil
}
