// Package demo shows the real proxy at work in front of the built-in cloud.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/transport"
)

// Run plays the demo on out, and fails if the proxy breaks a promise. It uses
// none of the user's settings, and leaves nothing behind.
func Run(ctx context.Context, out io.Writer) error { return run(ctx, out, config.Enforce) }

func run(ctx context.Context, out io.Writer, mode config.Mode) (err error) {
	dir, err := os.MkdirTemp("", "osproxy-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	cloud, err := fakecloud.Start(fakecloud.Options{Threshold: threshold})
	if err != nil {
		return err
	}
	defer cloud.Close()

	s := stage{out: out, cloud: cloud, cloudConf: filepath.Join(dir, "cloud.conf")}
	proxy, err := s.startProxy(mode, dir)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		err = errors.Join(err, proxy.Shutdown(ctx))
	}()

	s.direct, err = newRoute(cloud.AuthURL(), string(cloud.CAPEM))
	if err != nil {
		return err
	}
	defer s.direct.transport.Close()
	s.proxied, err = newRoute(proxy.AuthURL(), proxy.CAFile())
	if err != nil {
		return err
	}
	defer s.proxied.transport.Close()

	s.say("cloud    %s  built in; locks an account after %d wrong passwords", cloud.AuthURL(), threshold)
	s.say("osproxy  %s", proxy.AuthURL())
	s.say("client   gophercloud, the library inside Terraform's provider")
	if err := errors.Join(s.stalePassword(ctx), s.burst(ctx), s.merging(ctx), s.following(ctx)); err != nil {
		return err
	}
	s.say("\nOn your own cloud: osproxy exec -- terraform apply")
	return nil
}

func (s stage) startProxy(mode config.Mode, stateDir string) (*server.Server, error) {
	cfg := config.Default()
	cfg.Mode, cfg.StateDir = mode, stateDir
	cfg.Upstream.AuthURL, cfg.Upstream.CAFile = s.cloud.AuthURL(), string(s.cloud.CAPEM)
	cfg.Listen, cfg.AdminListen = "127.0.0.1:0", config.AdminOff
	cfg.Lockout.Threshold = threshold
	cfg.Limits.Rate, cfg.Limits.Burst = config.Rate{Count: ratePerSecond, Window: time.Second}, burst
	if mode == config.Enforce {
		cfg.Login.Follow = []string{s.cloudConf}
	}
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	return server.Start(server.Options{Config: &cfg, Log: slog.New(slog.DiscardHandler)})
}

type stage struct {
	out             io.Writer
	cloud           *fakecloud.Server
	cloudConf       string // the file that the proxy follows
	direct, proxied route
}

func (s stage) say(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format+"\n", args...) }

// compare prints what happened on each route.
func (s stage) compare(what string, direct, proxied any) {
	s.say("   %-34s %-11v %v", what, direct, proxied)
}

// route is a way to the cloud.
type route struct {
	authURL   string
	transport *transport.Transport
}

func newRoute(authURL, ca string) (route, error) {
	trust, err := pki.UpstreamTLS(config.Upstream{CAFile: ca})
	return route{authURL, transport.New(transport.Options{TLS: trust, Direct: true})}, err
}

func (r route) login(ctx context.Context, user, password string) (*gophercloud.ProviderClient, error) {
	client, err := openstack.NewClient(r.authURL)
	if err != nil {
		return nil, err
	}
	client.HTTPClient = http.Client{Transport: r.transport, Timeout: 30 * time.Second}
	return client, openstack.Authenticate(ctx, client, gophercloud.AuthOptions{
		IdentityEndpoint: r.authURL, Username: user, Password: password, DomainName: "Default", TenantName: fakecloud.Project,
	})
}
