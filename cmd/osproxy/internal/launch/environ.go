package launch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/exports"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/urls"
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

	result     invocation // the command as it must run
	ca         []byte
	bundle     string            // the file that the CA variables name
	caFiles    map[string]string // by the CA that an entry names
	redirected []string          // entries
	// err is the first failure. After it, no file is written and no cloud is added.
	err error
}

// arrange returns the command as it must run. Its warnings are in a.warnings.
func (a *arrangement) arrange() (invocation, error) {
	a.result = a.command
	a.ca, a.err = a.server.CA()
	// The bundle takes the place of each variable, so it holds the CAs of them all.
	a.bundle = a.write("bundle.pem", pki.Bundle(a.ca, append(a.clientCAs(), a.config.Upstream.CAFile, a.chosen.CACert)...))
	a.result.export(a.bundle, caVariables...)
	a.result.setOption("--os-cacert", a.bundle)
	a.result.export(a.server.URL(), outerRunVariable)
	if !a.rewriteURLs {
		a.result.export(a.server.URL(), "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
		a.result.export(loopbackHosts, "NO_PROXY", "no_proxy")
	}
	a.addClouds()
	a.exportCloudsYAML()
	a.exportCACert()
	return a.result, a.err
}

func (a *arrangement) write(name string, content []byte) (path string) {
	if a.err == nil {
		path, a.err = a.file(name, content)
	}
	return path
}

func (a *arrangement) tellProxy(cloud intercept.Cloud) (redirectURL string) {
	if a.err == nil {
		redirectURL, a.err = a.server.Add(cloud)
	}
	return redirectURL
}

// addClouds adds the clouds of the flags and the variables. The first client certificate for a Keystone wins, so the chosen cloud leads.
func (a *arrangement) addClouds() {
	variables := a.files.Variables()
	a.tellProxy(intercept.Cloud{Trust: a.trustOf(variables)})
	chosenURL := a.add(a.chosen)
	for _, authURL := range a.authURLs {
		named := variables
		named.AuthURL = authURL
		a.add(named)
	}
	if variables.AuthURL == "" {
		if a.chosen.Name == "" && chosenURL != "" { // from --auth-url alone
			a.result.export(chosenURL, "OS_AUTH_URL")
		}
		return
	}
	authURL := a.add(variables)
	switch {
	case authURL != variables.AuthURL && a.result.option("--os-auth-url") != "":
		a.result.setOption("--os-auth-url", authURL)
	case authURL != variables.AuthURL:
		a.result.export(authURL, "OS_AUTH_URL")
	case a.rewriteURLs && !urls.SameKeystone(variables.AuthURL, a.chosen.AuthURL):
		a.warn("OS_AUTH_URL names another cloud than OS_CLOUD, so clients that prefer it bypass the proxy: unset one")
	}
}

// add returns the auth URL that the cloud's clients must use.
func (a *arrangement) add(cloud clouds.Cloud) (authURL string) {
	if cloud.VariesByRegion() { // discovery finds the regions that no setting names
		a.tellProxy(intercept.Cloud{Trust: intercept.Trust{CAs: a.trustOf(cloud).CAs}})
	}
	keystone, ending, valid := splitAuthURL(cloud.AuthURL)
	if !valid {
		return cloud.AuthURL // its client will say so, if it is ever used
	}
	keystone = cmp.Or(a.aliases[keystone], keystone)
	chosen := a.isChosen(keystone)
	redirect := config.OnLoopback(keystone) || a.rewriteURLs && chosen // Go sends no loopback host to a proxy.
	redirectURL := a.tellProxy(intercept.Cloud{AuthURL: keystone, Trust: a.trustOf(cloud), Chosen: chosen, Redirect: redirect})
	if redirectURL == "" {
		return cloud.AuthURL
	}
	if a.rewriteURLs {
		a.result.export(exports.NoProxy(a.result.variable, redirectURL), "NO_PROXY", "no_proxy")
	}
	return redirectURL + ending
}

// exportCloudsYAML adds the clouds of clouds.yaml. The command gets a copy of that
// file only if it needs one, since the copy hides those of other folders.
func (a *arrangement) exportCloudsYAML() {
	text, err := a.files.Edited(a.addEntry)
	a.err = cmp.Or(a.err, err)
	if text != nil {
		a.warnings = append(a.warnings, a.files.TerraformWarnings(a.redirected)...)
		a.result.export(a.write("clouds.yaml", text), "OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE")
	}
}

// addEntry adds one cloud of clouds.yaml, and returns what must change in it.
func (a *arrangement) addEntry(cloud clouds.Cloud) (edit clouds.Edit) {
	written := cloud.AuthURL
	if cloud.Name == a.chosen.Name {
		cloud.AuthURL = cmp.Or(cloud.AuthURL, a.chosen.AuthURL)
	}
	if authURL := a.add(cloud); authURL != written {
		edit.AuthURL = authURL
		a.redirected = append(a.redirected, cloud.Name)
	}
	reachesProxy := !a.rewriteURLs || edit.AuthURL != ""
	if reachesProxy && cloud.Sets("cacert") {
		edit.CACert = a.withRunCA(cloud.CACert)
	} else if reachesProxy && !a.goReadsCAVariables() {
		edit.CACert = a.bundle
	}
	return edit
}

// withRunCA returns a file with an entry's CAs and the run's.
func (a *arrangement) withRunCA(cacert string) (path string) {
	if a.caFiles[cacert] == "" {
		name := fmt.Sprintf("cloud-%d.pem", len(a.caFiles))
		a.caFiles[cacert] = a.write(name, slices.Concat(a.ca, pki.Certificates(cacert)))
	}
	return a.caFiles[cacert]
}

// exportCACert sets OS_CACERT only where that cannot change which cloud openstacksdk picks, or where nothing else would do.
func (a *arrangement) exportCACert() {
	needed := !a.goReadsCAVariables() && (len(a.files.Names()) == 0 || a.result.isTerraform())
	if !a.result.hasVariableCloud() && !needed {
		return
	}
	// It overrides the cacert of every entry, so it must hold those too.
	path := a.bundle
	if len(a.files.Names()) > 0 && a.command.variable("OS_CACERT") == "" {
		cas := []string{a.bundle}
		for _, name := range a.files.Names() {
			cas = append(cas, a.files.Cloud(name).CACert)
		}
		path = a.write("clouds.pem", pki.Certificates(cas...))
	}
	a.result.export(path, "OS_CACERT")
}

// goReadsCAVariables is false where Go asks the system to verify certificates.
func (a *arrangement) goReadsCAVariables() bool { return a.goos != "darwin" && a.goos != "windows" }
