package launch

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/pki"
)

const (
	cacertVariable = "OS_CACERT"
	nodeVariable   = "NODE_EXTRA_CA_CERTS"
)

var (
	// bundleVariables take the place of a client's roots.
	bundleVariables = []string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}
	// optionalVariables do too, but beat the client's config file, so only one that the user has set is changed.
	optionalVariables = []string{"AWS_CA_BUNDLE", "GIT_SSL_CAINFO"}
	caVariables       = slices.Concat([]string{cacertVariable, nodeVariable}, bundleVariables, optionalVariables)
)

func (a *arrangement) makeBundle() {
	ca, err := a.server.CA()
	a.fail(err)
	// --upstream-ca may be all that vouches for an origin that gets a tunnel.
	a.ca = string(pki.Certificates(string(ca), a.config.Upstream.CAFile))
	own := append(a.clientCAs(cacertVariable), a.clientCAs(bundleVariables...)...)
	a.bundle = a.writeCAs(pki.Bundle([]byte(a.ca), append(own, a.chosen.CACert)...))
}

func (a *arrangement) setCAs() {
	for _, name := range bundleVariables {
		a.setCA(name, a.bundle)
	}
	a.setCA(nodeVariable, a.withRunCA(a.clientCAs(nodeVariable)...))
	for _, name := range optionalVariables {
		if a.command.variable(name) != "" {
			a.setCA(name, a.withRunCA(a.clientCAs(name)...))
		}
	}
}

// setCACert overrides the cacert of every entry of clouds.yaml. It is sparing with
// OS_CACERT, since openstacksdk would make a cloud of it, and so change its project.
func (a *arrangement) setCACert() {
	program, hasCACert := a.command.program(), len(a.entryCAs) > 0
	needsVariable := a.command.hasVariableCloud() ||
		slices.Contains(goClients, program) && (hasCACert || !a.goReadsBundle()) ||
		!a.goReadsBundle() && len(a.files.Names()) == 0

	all := func() string { return a.withRunCA(append([]string{a.bundle}, a.entryCAs...)...) }
	if needsVariable {
		a.setCA(cacertVariable, all())
	}
	switch {
	case a.command.option("--os-cacert") != "":
		a.result.setOption("--os-cacert", a.bundle)
	case program == "openstack" && hasCACert && !needsVariable:
		a.result.args = slices.Insert(slices.Clone(a.result.args), 1, "--os-cacert="+all())
	}
}

// goReadsBundle is false where Go asks the system to verify certificates.
func (a *arrangement) goReadsBundle() bool { return a.goos != "darwin" && a.goos != "windows" }

// setCA sets a variable so that restoreCAs can undo it.
func (a *arrangement) setCA(name, path string) {
	if original, set := a.command.lookup(name); set {
		a.result.export(original, originalPrefix+name)
	}
	a.result.export(path, name)
}

// restoreCAs gives the CA variables that an outer run set the values that the user had given them.
func (v *invocation) restoreCAs() {
	folder := v.variable(folderVariable)
	for _, name := range caVariables {
		original, wasSet := v.lookup(originalPrefix + name)
		v.unset(originalPrefix + name)
		if filepath.Dir(v.variable(name)) != folder {
			continue
		}
		if v.unset(name); wasSet {
			v.export(original, name)
		}
	}
}

// withRunCA returns a file with the run's CA and those of sources.
func (a *arrangement) withRunCA(sources ...string) (path string) {
	return a.writeCAs(pki.Certificates(append([]string{a.ca}, sources...)...))
}

// writeCAs names a file by its content, so the folder does not grow with each launcher that starts.
func (a *arrangement) writeCAs(certificates []byte) (path string) {
	return a.write(fmt.Sprintf("ca-%.8x.pem", sha256.Sum256(certificates)), certificates)
}

// clientCAs returns what some CA variables name, and the command's options that beat them.
func (s *selection) clientCAs(names ...string) (cas []string) {
	for _, name := range names {
		cas = append(cas, s.command.setting(name), s.command.variable(name))
	}
	cas = slices.DeleteFunc(slices.Compact(cas), func(ca string) bool { return ca == "" })
	for i, ca := range cas {
		cas[i] = s.files.Locate(ca)
	}
	return cas
}

// trustOf returns every CA that some client of the cloud would have trusted, since clients differ in which they prefer.
func (s *selection) trustOf(cloud clouds.Cloud) intercept.Trust {
	trust := intercept.Trust{Cert: absolute(cloud.Cert), Key: absolute(cloud.Key)}
	for _, ca := range append(s.clientCAs(caVariables...), cloud.CACert, s.config.Upstream.CAFile) {
		trust.CAs = append(trust.CAs, absolute(ca))
	}
	return trust
}
