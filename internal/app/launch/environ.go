package launch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/osproxy/osproxy/internal/app/intercept"
	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/pki"
	"github.com/osproxy/osproxy/internal/core/urls"
)

const (
	// outerRunVariable holds the proxy's URL, for an exec inside this one.
	outerRunVariable = "OSPROXY_EXEC"
	loopbackHosts    = "localhost,127.0.0.1,::1"
)

// caVariables are where each family of clients finds its CAs, beside OS_CACERT.
var caVariables = []string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}

// proxyServer is this run's proxy, or that of the run that it is inside.
type proxyServer interface {
	URL() string
	CA() ([]byte, error)
	Add(intercept.Cloud) (redirectURL string, err error)
}

// arrangement tells a proxy of a command's clouds, and the command of the proxy.
type arrangement struct {
	*selection
	server proxyServer
	file   func(name string, content []byte) (path string, err error)
	// goos is the system that the command runs on.
	goos string

	ca         []byte
	bundle     string            // the file that the CA variables name
	caFiles    map[string]string // by the CA that an entry names
	redirected []string          // entries
}

// arrange returns the command as it must run. Its warnings are in a.warnings.
func (a *arrangement) arrange() (command invocation, err error) {
	command = a.command
	if a.ca, err = a.server.CA(); err != nil {
		return command, err
	}
	// The bundle takes the place of each variable, so it holds the CAs of them all.
	if a.bundle, err = a.file("bundle.pem", pki.Bundle(a.ca, append(a.clientCAs(), a.config.Upstream.CAFile, a.chosen.CACert)...)); err != nil {
		return command, err
	}
	command.export(a.bundle, caVariables...)
	command.setOption("--os-cacert", a.bundle)
	a.exportProxy(&command)
	if err := a.addClouds(&command); err != nil {
		return command, err
	}
	if err := a.exportCloudsYAML(&command); err != nil {
		return command, err
	}
	return command, a.exportCACert(&command)
}

func (a *arrangement) exportProxy(command *invocation) {
	command.export(a.server.URL(), outerRunVariable)
	if !a.rewriteURLs {
		command.export(a.server.URL(), "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
		command.export(loopbackHosts, "NO_PROXY", "no_proxy")
	}
}

// addClouds adds the clouds of the flags and the variables. The first client certificate for a Keystone wins, so the chosen cloud leads.
func (a *arrangement) addClouds(command *invocation) error {
	variables := a.files.Variables()
	if _, err := a.server.Add(intercept.Cloud{Trust: a.trustOf(variables)}); err != nil {
		return err
	}
	chosenURL, err := a.add(a.chosen, command)
	if err != nil {
		return err
	}
	for _, authURL := range a.authURLs {
		named := variables
		named.AuthURL = authURL
		if _, err := a.add(named, command); err != nil {
			return err
		}
	}
	if variables.AuthURL == "" {
		if a.chosen.Name == "" && chosenURL != "" { // from --auth-url alone
			command.export(chosenURL, "OS_AUTH_URL")
		}
		return nil
	}
	authURL, err := a.add(variables, command)
	switch {
	case err != nil:
		return err
	case authURL != variables.AuthURL && command.option("--os-auth-url") != "":
		command.setOption("--os-auth-url", authURL)
	case authURL != variables.AuthURL:
		command.export(authURL, "OS_AUTH_URL")
	case a.rewriteURLs && !urls.SameKeystone(variables.AuthURL, a.chosen.AuthURL):
		a.warn("OS_AUTH_URL names another cloud than OS_CLOUD, so clients that prefer it bypass the proxy: unset one")
	}
	return nil
}

// add returns the auth URL that the cloud's clients must use.
func (a *arrangement) add(cloud clouds.Cloud, command *invocation) (authURL string, err error) {
	if cloud.VariesByRegion() { // discovery finds the regions that no setting names
		if _, err := a.server.Add(intercept.Cloud{Trust: intercept.Trust{CAs: a.trustOf(cloud).CAs}}); err != nil {
			return "", err
		}
	}
	keystone, ending, valid := splitAuthURL(cloud.AuthURL)
	if !valid {
		return cloud.AuthURL, nil // its client will say so, if it is ever used
	}
	keystone = cmp.Or(a.aliases[keystone], keystone)
	chosen := a.isChosen(keystone)
	redirectURL, err := a.server.Add(intercept.Cloud{
		AuthURL: keystone, Trust: a.trustOf(cloud), Chosen: chosen, Redirect: onLoopback(keystone) || a.rewriteURLs && chosen,
	})
	if err != nil || redirectURL == "" {
		return cloud.AuthURL, err
	}
	if a.rewriteURLs {
		command.export(withHost(command.variable("NO_PROXY")+","+command.variable("no_proxy"), redirectURL), "NO_PROXY", "no_proxy")
	}
	return redirectURL + ending, nil
}

// exportCloudsYAML adds the clouds of clouds.yaml. The command gets a copy of that
// file only if it needs one, since the copy hides those of other folders.
func (a *arrangement) exportCloudsYAML(command *invocation) error {
	text, err := a.files.Edited(func(cloud clouds.Cloud) (edit clouds.Edit, err error) {
		written := cloud.AuthURL
		if cloud.Name == a.chosen.Name {
			cloud.AuthURL = cmp.Or(cloud.AuthURL, a.chosen.AuthURL)
		}
		authURL, err := a.add(cloud, command)
		if authURL != written {
			edit.AuthURL = authURL
			a.redirected = append(a.redirected, cloud.Name)
		}
		reachesProxy := !a.rewriteURLs || edit.AuthURL != ""
		if err == nil && reachesProxy && (cloud.Sets("cacert") || !a.goReadsCAVariables()) {
			edit.CACert, err = a.caFileFor(cloud)
		}
		return edit, err
	})
	if err != nil || text == nil {
		return err
	}
	for _, warning := range a.files.TerraformWarnings(func(name string) bool { return slices.Contains(a.redirected, name) }) {
		a.warn(warning)
	}
	path, err := a.file("clouds.yaml", text)
	command.export(path, "OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE")
	return err
}

// caFileFor returns a file with the CAs that an entry's clients would have trusted, and the run's.
func (a *arrangement) caFileFor(cloud clouds.Cloud) (path string, err error) {
	if !cloud.Sets("cacert") {
		return a.bundle, nil
	}
	if a.caFiles[cloud.CACert] == "" {
		name := fmt.Sprintf("cloud-%d.pem", len(a.caFiles))
		a.caFiles[cloud.CACert], err = a.file(name, slices.Concat(a.ca, pki.Certificates(cloud.CACert)))
	}
	return a.caFiles[cloud.CACert], err
}

// exportCACert sets OS_CACERT only where that cannot change which cloud openstacksdk picks, or where nothing else would do.
func (a *arrangement) exportCACert(command *invocation) (err error) {
	needed := !a.goReadsCAVariables() && (len(a.files.Names()) == 0 || command.isTerraform())
	if !command.hasVariableCloud() && !needed {
		return nil
	}
	// It overrides the cacert of every entry, so it must hold those too.
	path := a.bundle
	if len(a.files.Names()) > 0 && a.command.variable("OS_CACERT") == "" {
		cas := []string{a.bundle}
		for _, name := range a.files.Names() {
			cas = append(cas, a.files.Cloud(name).CACert)
		}
		path, err = a.file("clouds.pem", pki.Certificates(cas...))
	}
	command.export(path, "OS_CACERT")
	return err
}

// goReadsCAVariables is false where Go asks the system to verify certificates.
func (a *arrangement) goReadsCAVariables() bool { return a.goos != "darwin" && a.goos != "windows" }
