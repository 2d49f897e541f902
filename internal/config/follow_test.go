package config

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestFollowedPathsAreAbsoluteAndMayContainSpaces(t *testing.T) {
	config := writeFile(t, "c.yaml", "login: {follow: [cloud.conf, ~/secret/]}")
	for _, test := range []struct {
		input
		want []string
	}{
		{args("--follow=/my files/a", "--follow", "/b", "--follow=/b/"), []string{"/my files/a", "/b"}},
		{env("OSPROXY_FOLLOW=/my files/a, ~/b"), []string{"/my files/a", "/home/me/b"}},
		{args("--config", config), []string{filepath.Join(filepath.Dir(config), "cloud.conf"), "/home/me/secret"}},
	} {
		if got := test.load(t).Login.Follow; !slices.Equal(got, test.want) {
			t.Errorf("%+v follows %q", test, got)
		}
	}
}

func TestAProxyServesItsOwnURLAndItsCloudsAlone(t *testing.T) {
	cfg := input{}.load(t)
	for authURL, want := range map[string]bool{
		cloudURL + "/v3/": true, "https://localhost:5443/v3": true, "https://127.0.0.1:5443": true,
		cloudURL + "/other/v3": false, "https://127.0.0.1:6443/v3": false, "https://other.test:5443/v3": false, "": false,
	} {
		if cfg.Serves(authURL) != want {
			t.Errorf("Serves(%q) is not %v", authURL, want)
		}
	}
}
