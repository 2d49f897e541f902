package follow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func yamlEntry(name, url, auth string) string {
	return fmt.Sprintf("  %s:\n    auth:\n      auth_url: %s\n      username: bob\n      %s\n", name, url, auth)
}

func TestFilesWorkAsPeopleSaveThem(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	folder := func(ending string) func(*rig, string) {
		return func(r *rig, secret string) {
			for name, value := range map[string]string{"OS_AUTH_URL": authURL, "OS_USERNAME": "bob", "OS_PASSWORD": secret, "OS_CLOUD": "unused", "ca.crt": "?"} {
				r.write("secret/"+name, value+ending)
			}
		}
	}
	for name, format := range map[string]struct {
		path string
		save func(r *rig, secret string)
	}{
		"cloud.conf": {"cloud.conf", func(r *rig, secret string) { r.file(fmt.Sprintf("%q ; rotated", secret)) }},
		"cloud.conf from Windows, with the proxy's URL": {"config", func(r *rig, secret string) {
			r.write("config", crlf(fmt.Sprintf("\uFEFF# ours\n\n[global]\nAuth-URL=\"https://localhost:5443/v3/\"\nregion=one\nUsername=bob\nuser-domain-id=default\n"+
				"password=%q\n[LoadBalancer]\nenabled\n[Global \"other\"]\nauth-url=https://other.test\nusername=bob\npassword=x", secret)))
		}},
		"clouds.yaml": {"my clouds.yml", func(r *rig, secret string) {
			r.write("my clouds.yml", crlf("# ours\nclouds:\n"+yamlEntry("bare", authURL, "")+yamlEntry("lab", authURL, "password: '"+secret+"'")))
		}},
		"secure.yaml": {"clouds.yaml", func(r *rig, secret string) {
			r.write("clouds.yaml", "clouds:\n"+yamlEntry("lab", authURL, "password: placeholder"))
			r.write("secure.yaml", fmt.Sprintf("clouds: {lab: {auth: {password: %q}}}", secret))
		}},
		"a folder":                      {"secret", folder("")},
		"a folder with final newlines":  {"secret", folder("\n")},
		"a folder with Windows's lines": {"secret", folder("\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			const before, after = `sesame #1 $HOME "é\`, ` sesame;$2 ${x} #`
			withRig(t, 5, func(r *rig) {
				r.follows(format.path)
				format.save(r, before)
				r.start()
				format.save(r, after)
				r.cloud.SetPassword(r.bob, after)
				r.admits(password("bob", before))
				r.logs(0, "unusable")
			})
		})
	}
}

func TestAFileThatIsUnusableChangesNothingAndIsLoggedOnce(t *testing.T) {
	for reason, text := range map[string]string{
		"no such file":           "",
		"it has no auth URL":     "",
		"see line 5":             cloudConf("bob", `"sesame-3`),
		"a key has no value":     strings.Replace(cloudConf("bob", third), " = sesame-3", "", 1),
		"counts as half-written": strings.TrimSuffix(cloudConf("bob", third), "-3\n"),
		"put it in quotes":       "clouds:\n" + yamlEntry("lab", authURL, "password: *sesame"),
		"has lost its auth URL":  strings.Replace(cloudConf("bob", third), "Global", `Global "other"`, 1),
	} {
		t.Run(reason, func(t *testing.T) {
			withRig(t, 5, func(r *rig) {
				r.begin()
				r.rotate(second)
				r.admits(stale)

				r.write("cloud.conf", text)
				if reason == "no such file" {
					r.check(os.Remove(r.config.Login.Follow[0]))
				}
				r.admits(stale)
				r.cloud.SetPassword(r.bob, third)
				r.refuses(stale)
				r.logs(1, reason)
				if count := r.cloud.Failures(r.bob); count != 1 {
					r.Errorf("Keystone's count is %d", count)
				}
				r.file(third)
				r.admits(stale)
			})
		})
	}
}

func TestNoCutOfAFileCostsAnAttempt(t *testing.T) {
	withRig(t, 3, func(r *rig) {
		r.begin()
		r.cloud.SetPassword(r.bob, second)
		whole := cloudConf("bob", second)
		for cut := range whole {
			r.write("cloud.conf", whole[:cut])
			r.refuses(stale)
		}
		r.write("cloud.conf", whole)
		r.admits(stale)
	})
}

func TestAFileThatStaysWithoutItsFinalNewlineIsWhole(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		r.begin()
		r.cloud.SetPassword(r.bob, second)
		r.write("cloud.conf", strings.TrimSpace(cloudConf("bob", second)))
		time.Sleep(time.Minute)
		r.admits(stale)
		r.cloud.SetPassword(r.bob, third)
		r.write("cloud.conf", strings.TrimSpace(cloudConf("bob", third)))
		r.admits(stale)
	})
}

func TestAnEntryIsFollowedOnlyWhileItNamesTheSameUserAndURL(t *testing.T) {
	for _, other := range []string{cloudConf("carol", third), strings.Replace(cloudConf("bob", third), "cloud.test", "other.test", 1)} {
		withRig(t, 5, func(r *rig) {
			r.cloud.AddUser(fakecloud.User{Name: "carol", Password: third})
			r.begin()
			r.rotate(second)
			r.admits(stale)
			r.write("cloud.conf", other)
			r.refuses(stale)
			r.refuses(stale)
			r.logs(1, "names another user or auth URL")
			r.neverSent(third)
			r.file(second)
			r.admits(stale)
		})
	}
}

func TestOfEntriesWithOneSecretTheClientsOwnCloudAndTheLatestChangeCount(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		save := func(here, elsewhere string) {
			r.write("clouds.yaml", "clouds:\n"+yamlEntry("a", authURL, "password: "+first)+yamlEntry("b", authURL, "password: "+here)+
				yamlEntry("c", authURL, "password: "+first)+yamlEntry("d", "https://other.test", "password: "+elsewhere))
		}
		r.follows("clouds.yaml")
		save(first, first)
		r.start()
		save(second, third)
		r.cloud.SetPassword(r.bob, second)
		r.admits(stale)
		r.neverSent(third)
	})
}

func TestAFolderWithNoVariablesSaysWhatToName(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		r.file(first)
		r.config.Login.Follow[0] = filepath.Dir(r.config.Login.Follow[0])
		r.start()
		r.logs(1, "name that file")
		r.admits(stale)
	})
}
