package keystone

import "testing"

func TestEverySpellingOfALoginIsRecognised(t *testing.T) {
	for path, want := range map[string]Kind{
		"/v3/auth/tokens": LoginV3, "//identity/v3//auth/tokens///": LoginV3, "/v3/auth/%74okens": LoginV3,
		"/image/../v3/auth/./tokens": LoginV3, "/v3/auth/tokens\n": LoginV3, "/v3/auth/tokens/\n": LoginV3, "/v3/auth/tokens;x": LoginV3,
		"/V3/Auth/Tokens": LoginV3, "/v3/auth/tokens?nocatalog": LoginV3, "/v2.0/tokens.json": LoginV2,
		"/v3/users/a?b/password": ChangeV3, "/v3/users/abc/password/": ChangeV3,
		"/v3/auth/tokens/x": NotGuarded, "/v3/ec2tokens": NotGuarded, "/": NotGuarded, "/v2.0/ports": NotGuarded,
	} {
		if got := Recognise("post", path).Kind; got != want {
			t.Errorf("%q is kind %d, want %d", path, got, want)
		}
	}
	if Recognise("GET", "/v3/auth/tokens").Kind != NotGuarded || Recognise("PATCH", "/v2.0/OS-KSCRUD/users/a").Kind != ChangeV2 {
		t.Error("the method is not heeded")
	}
}
