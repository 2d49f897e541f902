package release

import (
	"io"
	"testing"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestThePasswordIsSentOnceThroughTheGuardThatIsFound(t *testing.T) {
	for _, wantRunning := range []bool{false, true} {
		cloud, err := fakecloud.Start(fakecloud.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer cloud.Close()
		alice := cloud.AddUser(fakecloud.User{Name: "alice", Password: "right"})
		cfg := config.Default()
		cfg.StateDir, cfg.Upstream.AuthURL, cfg.Upstream.CAFile = t.TempDir(), cloud.AuthURL(), string(cloud.CAPEM)
		if err := cfg.Resolve(); err != nil {
			t.Fatal(err)
		}
		env := map[string]string{"OS_AUTH_URL": cloud.AuthURL(), "OS_CACERT": string(cloud.CAPEM), "OS_USERNAME": "alice", "OS_USER_DOMAIN_ID": "default"}
		if wantRunning {
			running, err := server.StartPrivate(cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = running.Shutdown(t.Context()) }()
			env["OS_AUTH_URL"] = running.AuthURL()
		}

		usedStore := false
		options := Options{Getenv: func(name string) string { return env[name] }, Out: io.Discard}
		options.Load = func() (*config.Config, error) {
			usedStore = true
			return &cfg, nil
		}
		env["OS_PASSWORD"] = "wrong"
		if err := Run(t.Context(), options); err == nil || cloud.Failures(alice) != 1 {
			t.Errorf("a wrong password gave %v, and %d failures", err, cloud.Failures(alice))
		}
		env["OS_PASSWORD"] = "right"
		if err := Run(t.Context(), options); err != nil || usedStore == wantRunning {
			t.Errorf("with a running proxy (%v), the right password gave %v, and the store was used: %v", wantRunning, err, usedStore)
		}
	}
}
