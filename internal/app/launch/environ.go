package launch

import (
	"slices"

	"github.com/osproxy/osproxy/internal/app/exports"
	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/pki"
)

// redirection is what it takes to send one command to the proxy.
type redirection struct {
	getenv   func(string) string
	cloud    clouds.Cloud
	upstream string // Keystone's root
	authURL  string // the proxy's
	ca       []byte // the proxy's
	caFile   string // the upstream's
	file     func(name string, content []byte) (path string, err error)
}

// matches says whether a client with that auth URL should use the proxy instead.
func (r redirection) matches(authURL string) bool {
	return sameKeystone(authURL, r.upstream) || sameKeystone(authURL, r.cloud.AuthURL)
}

// environ returns the variables to add to the command's, and what may still bypass the proxy.
func (r redirection) environ() (environ, warnings []string, err error) {
	// The bundle takes the place of each of these, so it holds them all.
	trusted := []string{r.caFile}
	for _, name := range []string{"OS_CACERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"} {
		trusted = append(trusted, r.getenv(name))
	}
	bundle, err := r.file("bundle.pem", pki.Bundle(r.ca, trusted...))
	if err != nil {
		return nil, nil, err
	}
	for _, variable := range (exports.Target{AuthURL: r.authURL, CAFile: bundle}).Variables(r.getenv) {
		// The openstack command lets this variable override every cloud, and would send the others' passwords here.
		if old := r.getenv(variable.Name); variable.Name != "OS_AUTH_URL" || r.cloud.Name == "" || r.matches(old) {
			environ = append(environ, variable.Name+"="+variable.Value)
		} else if old != "" {
			warnings = append(warnings, "OS_AUTH_URL names another cloud than OS_CLOUD, so clients that prefer it bypass the proxy: unset one")
		}
	}

	files, err := clouds.Load(r.getenv)
	if err != nil { // with OS_CLOUD set, this would have stopped us earlier
		return environ, append(warnings, "clouds in clouds.yaml bypass the proxy: "+err.Error()), nil
	}
	// OS_CACERT overrides every cloud's cacert too.
	others := slices.DeleteFunc(files.CACerts(), func(path string) bool { return slices.Contains(trusted, path) })
	if len(others) > 0 && r.getenv("OS_CACERT") == "" {
		wide, err := r.file("clouds.pem", pki.Bundle(r.ca, append(trusted, others...)...))
		if err != nil {
			return nil, nil, err
		}
		environ = append(environ, "OS_CACERT="+wide)
	}
	text, err := files.Redirected(clouds.Redirect{Matches: r.matches, AuthURL: r.authURL, CACert: bundle})
	if err != nil || text == nil {
		return environ, warnings, err
	}
	path, err := r.file("clouds.yaml", text)
	environ = append(environ, "OS_CLIENT_CONFIG_FILE="+path, "OS_CLIENT_SECURE_FILE="+path)
	return environ, append(warnings, files.TerraformWarnings(r.matches)...), err
}
