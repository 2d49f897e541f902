package launch

import (
	"cmp"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/exports"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/urls"
)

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
	keystone, ending := clouds.SplitAuthURL(cloud.AuthURL)
	if keystone == "" {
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

func (a *arrangement) tellProxy(cloud intercept.Cloud) (redirectURL string) {
	if a.err == nil {
		redirectURL, a.err = a.server.Add(cloud)
	}
	return redirectURL
}
