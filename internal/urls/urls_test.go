package urls

import "testing"

func TestAuthURLSpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"https://cloud.test": {
			"https://cloud.test", "https://cloud.test/", "https://cloud.test/v3", "https://cloud.test/v3/", "https://cloud.test//v3//",
			"https://cloud.test/v2.0", "https://cloud.test/v3.14", "https://cloud.test/v3/auth/tokens", "https://cloud.test:443/v3",
			"cloud.test", "cloud.test:443/v3", "HTTPS://Cloud.Test/V3", " \thttps://cloud.test/v3\u00a0\r\n",
		},
		"https://cloud.test:5000":      {"cloud.test:5000", "https://cloud.test:05000/v3"},
		"https://cloud.test/Identity":  {"https://cloud.test/Identity/", "cloud.test/Identity/v3/"},
		"https://cloud.test/v3/id/kv3": {"https://cloud.test/v3/id/kv3"},
		"https://cloud.test/a%2Fb":     {"https://cloud.test/a%2Fb/v3"},
		"https://v3":                   {"https://v3", "v3/v3"},
		"https://[2001:db8::1]":        {"https://[2001:DB8:0::1]:443/v3"},
		"http://cloud.test":            {"http://cloud.test:80/v3"},
		"http://cloud.test:443":        {"http://cloud.test:443"},
	} {
		for _, spelling := range spellings {
			if got, err := KeystoneRoot(spelling); got != want {
				t.Errorf("%q: got %q, %v; want %s", spelling, got, err, want)
			}
		}
	}
	for _, bad := range []string{
		"https://me:pw@cloud.test", "me@cloud.test", "ftp://cloud.test", "https://", "https:/cloud.test", "https//cloud.test", "/v3", "https://cloud.test:0",
		"https://cloud.test:70000", "https://cloud.test/?a=b", "https://cloud.test/#a", "https://cloud.test/a b", `"https://cloud.test"`, "https://$HOST/v3",
	} {
		if got, err := KeystoneRoot(bad); err == nil {
			t.Errorf("%q was read as %q", bad, got)
		}
	}
}

func TestCaseAndATrailingDotMakeNoOtherHost(t *testing.T) {
	for _, spelling := range []string{"https://Cloud.Test./identity", "cloud.test.:443/identity", "https://cloud.test/identity"} {
		u, err := Parse(spelling)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := OriginOf(u); got != (Origin{"https", "cloud.test", "443"}) || !SameKeystone(spelling, "cloud.test/identity/v3") {
			t.Errorf("%s is another host: %v", spelling, got)
		}
	}
	if root, _ := KeystoneRoot("Cloud.Test.:5000/a%2Fb/v3"); root != "https://cloud.test.:5000/a%2Fb" || KeystoneName(root) != "https://cloud.test:5000/a%2Fb" {
		t.Errorf("want the dot in the root, which is dialled, and not in its name: %s, %s", root, KeystoneName(root))
	}
}
