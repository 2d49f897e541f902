//go:build bench && linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// startExec starts `osproxy exec` around a command that only waits. The load takes
// that command's HTTPS_PROXY and CA, and asks for the cloud's own URLs.
func (b *bench) startExec() (*proxy, error) {
	admin, err := b.freeAddress()
	if err != nil {
		return nil, err
	}
	running, err := b.startPinned(admin, slices.Concat(
		[]string{"env", "OS_CACERT=" + b.cloud.CertFile, "osproxy", "exec", "--admin-listen", admin, "--state-dir", "state"}, noWaiting(),
		[]string{"sh", "-c", `echo "EXPORTS $HTTPS_PROXY $SSL_CERT_FILE END"; exec sleep 3600`},
	))
	if err != nil {
		return nil, err
	}
	p := &proxy{process: running, name: "osproxy exec", origin: b.cloud.URL, admin: "http://" + admin}
	if err := b.adoptExports(p); err != nil {
		return nil, p.explain(err)
	}
	// exec finds this cloud by discovery, and so knows only the tokens of logins that it has seen.
	for _, name := range []string{user(0), fernetSized} {
		body := fmt.Sprintf(`{"auth": {"identity": {"methods": ["token"], "token": {"id": %q}}}}`, name)
		login := b.request(http.MethodPost, p.url(tokensPath), "", strings.NewReader(body))
		if _, err := exchange(b.clientOf(p, &http.Transport{DisableKeepAlives: true}), login, http.StatusCreated, io.Discard); err != nil {
			return nil, p.explain(err)
		}
	}
	if logins, err := b.metric(p, "osproxy_logins_total"); err != nil || logins == 0 {
		return nil, p.explain(errors.Join(errors.New("exec has not intercepted the cloud"), err))
	}
	return p, b.settle(p)
}

func (b *bench) adoptExports(p *proxy) error {
	for range 100 {
		log, _ := os.ReadFile(p.log)
		_, line, _ := strings.Cut(string(log), "EXPORTS")
		var proxyURL, caFile, end string
		if _, err := fmt.Sscan(line, &proxyURL, &caFile, &end); err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		bundle, err := os.ReadFile(caFile)
		if err != nil {
			return err
		}
		b.cloud.roots.AppendCertsFromPEM(bundle)
		p.via, err = url.Parse(proxyURL)
		return err
	}
	return errors.New("the command has printed no exports")
}

// smallJSONUnderExec loads every proxy from Go, since wrk cannot use an HTTPS_PROXY.
func (b *bench) smallJSONUnderExec() error {
	return b.compareWithExec(0, func(p *proxy) (load, error) { return b.goLoad(p, oneServer(), &http.Transport{}, connections, 0) })
}
