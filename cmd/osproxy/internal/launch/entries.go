package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/pki"
)

const configFileVariable = "OS_CLIENT_CONFIG_FILE"

// errUnguarded stops a command whose chosen cloud would get its password with no guard.
var errUnguarded = errors.New("would bypass the proxy")

// addEntries adds the clouds of clouds.yaml, and gives the command an edited copy if it may have one.
func (a *arrangement) addEntries() {
	edited, err := a.files.Edited(a.addEntry)
	a.fail(err)
	if edited == nil || !a.mayCopy() || a.err != nil {
		return
	}
	path, err := a.writeCopy(a.files.Path(), "clouds.yaml", edited)
	a.fail(err)
	a.result.export(path, configFileVariable)
	// gophercloud looks for secure.yaml beside clouds.yaml.
	beside := filepath.Join(filepath.Dir(a.files.Path()), "secure.yaml")
	if secure, err := os.ReadFile(beside); err == nil {
		_, err = a.writeCopy(beside, "secure.yaml", secure)
		a.fail(err)
	}
}

// mayCopy is true only if the command would read this one clouds.yaml from every
// folder. Otherwise a copy would hide the file of any folder that it moves to.
func (a *arrangement) mayCopy() bool {
	named := a.command.variable(configFileVariable)
	return a.writeCopy != nil && filepath.IsAbs(named) && a.files.Path() == named
}

// addEntry adds one cloud of clouds.yaml, and returns what must change in a copy of it.
func (a *arrangement) addEntry(cloud clouds.Cloud) (edit clouds.Edit) {
	written := cloud.AuthURL
	if cloud.Name == a.chosen.Name {
		cloud.AuthURL = cmp.Or(cloud.AuthURL, a.chosen.AuthURL)
	}
	// An entry that takes its URL from OS_AUTH_URL is redirected with that.
	if authURL := a.add(cloud); authURL != written && (written == "" || cloud.Sets("auth_url")) {
		edit.AuthURL = authURL
		a.checkRedirect(cloud)
	}
	if cloud.Sets("cacert") {
		a.entryCAs = append(a.entryCAs, cloud.CACert)
	}
	switch {
	case !a.mayCopy() || a.rewriteURLs && edit.AuthURL == "":
	case cloud.Sets("cacert") && pki.CheckCA(cloud.CACert) == nil: // a relative one may exist only where the command goes
		edit.CACert = a.withRunCA(cloud.CACert)
	case !cloud.Sets("cacert") && !a.goReadsBundle():
		edit.CACert = a.bundle
	}
	return edit
}

// checkRedirect tells of an entry whose auth URL must change, and cannot.
func (a *arrangement) checkRedirect(cloud clouds.Cloud) {
	var remedy string
	switch {
	case a.files.SecureSets(cloud.Name, "auth_url"):
		remedy = "move its auth_url from secure.yaml to clouds.yaml"
	case !a.mayCopy():
		remedy = fmt.Sprintf("start osproxy exec with %s=%s, which lets it edit a copy of that file", configFileVariable, absolute(a.files.Path()))
	default:
		return
	}
	err := fmt.Errorf("the cloud %q %w, since its auth URL must be rewritten: %s", cloud.Name, errUnguarded, remedy)
	if a.isChosen(cloud.AuthURL) && (cloud.Name == a.chosen.Name || a.chosen.AuthURL == "") {
		a.fail(err)
	} else {
		a.warn(err.Error())
	}
}
