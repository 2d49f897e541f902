//go:build bench && linux

package main

import (
	"embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"
)

//go:embed conf
var peerConfigs embed.FS

// proxy is one contender.
type proxy struct {
	*process
	name, origin string
	// route comes before every path but Keystone's. Only osproxy, which rewrites links, has one.
	route string
	// via is the HTTPS_PROXY that leads to osproxy exec.
	via     *url.URL
	admin   string
	idleMiB float64
}

func (p *proxy) url(path string) string {
	if path == tokensPath && p.route != "" {
		return p.origin + strings.TrimPrefix(path, "/identity")
	}
	return p.origin + p.route + path
}

// noWaiting keeps the limiter at work, with room for every request.
func noWaiting() []string { return []string{"--rate=1000000/s", "--burst=1000000"} }

// startField starts osproxy and then the peers.
func (b *bench) startField() ([]*proxy, error) {
	ours, err := b.startOsproxy("osproxy", noWaiting()...)
	if err != nil {
		return nil, err
	}
	field := []*proxy{ours}
	for _, name := range b.peers {
		peer, err := b.startPeer(name)
		if err != nil {
			return nil, err
		}
		field = append(field, peer)
	}
	return field, nil
}

// startOsproxy starts it in front of the stand-in cloud.
func (b *bench) startOsproxy(name string, flags ...string) (*proxy, error) {
	return b.startBuild("osproxy", name, flags...)
}

func (b *bench) startBuild(program, name string, flags ...string) (*proxy, error) {
	p, err := b.startOsproxyAt(program, b.cloud.URL+"/identity/v3", b.cloud.CertFile, flags...)
	if err != nil {
		return nil, err
	}
	p.name, p.route = name, "/https_"+strings.ReplaceAll(b.cloud.Listener.Addr().String(), ":", "_")
	return p, b.settle(p)
}

func (b *bench) startOsproxyAt(program, authURL, caFile string, flags ...string) (*proxy, error) {
	listen, listenErr := b.freeAddress()
	admin, adminErr := b.freeAddress()
	if err := errors.Join(listenErr, adminErr); err != nil {
		return nil, err
	}
	running, err := b.startPinned(listen, slices.Concat([]string{
		program, "serve", "--auth-url", authURL, "--upstream-ca", caFile, "--listen", listen, "--admin-listen", admin,
		"--tls-cert", b.cloud.CertFile, "--tls-key", b.cloud.KeyFile, "--state-dir", "state",
	}, flags))
	return &proxy{process: running, origin: "https://" + listen, admin: "http://" + admin}, err
}

func (b *bench) startPinned(listen string, command []string) (*process, error) {
	return b.start(listen, append([]string{"taskset", "-c", b.proxyCore}, command...)...)
}

func (b *bench) startPeer(name string) (*proxy, error) {
	if filepath.IsAbs(name) {
		return b.startBuild(name, filepath.Base(name), noWaiting()...)
	}
	command, known := map[string][]string{
		"caddy":   {"caddy", "run", "--config", b.dir + "/Caddyfile"},
		"traefik": {"traefik", "--configFile", b.dir + "/traefik.yaml"},
		"nginx":   {"nginx", "-p", ".", "-e", "stderr", "-c", b.dir + "/nginx.conf"},
		"haproxy": {"haproxy", "-db", "-f", b.dir + "/haproxy.cfg"},
	}[name]
	if !known {
		return nil, fmt.Errorf("no peer %q", name)
	}
	listen, err := b.freeAddress()
	if err != nil {
		return nil, err
	}
	if err := b.writePeerConfigs(listen); err != nil {
		return nil, err
	}
	running, err := b.startPinned(listen, command)
	if err != nil {
		return nil, err
	}
	p := &proxy{process: running, name: name, origin: "https://" + listen}
	return p, b.settle(p)
}

func (b *bench) writePeerConfigs(listen string) error {
	configs, err := template.ParseFS(peerConfigs, "conf/*")
	if err != nil {
		return err
	}
	values := struct{ Listen, Upstream, CertFile, KeyFile, Dir string }{
		listen, b.cloud.Listener.Addr().String(), b.cloud.CertFile, b.cloud.KeyFile, b.dir,
	}
	for _, config := range configs.Templates() {
		var text strings.Builder
		err := config.Execute(&text, values)
		if err = errors.Join(err, os.WriteFile(filepath.Join(b.dir, config.Name()), []byte(text.String()), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// settle waits for a first good answer. The memory in use then is what counts as idle.
func (b *bench) settle(p *proxy) (err error) {
	client := b.clientOf(p, &http.Transport{DisableKeepAlives: true})
	for range 100 {
		if _, err = b.fetch(client, p.url(serverPath), document{token: user(0)}); err == nil {
			p.idleMiB = p.mebibytes("VmRSS")
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return p.explain(fmt.Errorf("%s: %w", p.name, err))
}

// metric sums the series of one of osproxy's metrics.
func (b *bench) metric(p *proxy, name string) (sum float64, err error) {
	page, err := b.fetch(b.client(&http.Transport{DisableKeepAlives: true}), p.admin+"/metrics", document{})
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, name) {
			sum += numberAfter(line, " ")
		}
	}
	return sum, err
}
