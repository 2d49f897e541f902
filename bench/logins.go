//go:build bench && linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const labScript = "e2e/lab/lab"

// loginDoor is Keystone, or a proxy in front of it.
type loginDoor struct {
	*bench
	http *http.Client
	url  string
}

func (d loginDoor) login(name, password string, status int) error {
	request := d.request(http.MethodPost, d.url, "", strings.NewReader(fmt.Sprintf(`{"auth": {
		"identity": {"methods": ["password"], "password": {"user": {"name": %q, "domain": {"name": "Default"}, "password": %q}}},
		"scope": {"project": {"name": "demo", "domain": {"name": "Default"}}}}}`, name, password)))
	request.Header.Set("Content-Type", "application/json")
	_, err := exchange(d.http, request, status, io.Discard)
	return err
}

// timeLogins returns the milliseconds until the last of count logins at once is answered.
func (d loginDoor) timeLogins(count int, name, password string, status int) (float64, error) {
	var group errgroup.Group
	start := time.Now()
	for range count {
		group.Go(func() error { return d.login(name, password, status) })
	}
	err := group.Wait()
	return millis(time.Since(start)), err
}

func (b *bench) logins() error {
	direct, proxied, err := b.labDoors()
	if err != nil {
		return err
	}
	printHeader("case", "Keystone ms", "osproxy ms", "osproxy ÷ Keystone")
	for _, c := range []struct {
		name          string
		count, status int
	}{
		{"50 logins at once", 50, http.StatusCreated},
		{"one login with a known password", 1, http.StatusCreated},
		{"a repeated refusal", 1, http.StatusUnauthorized},
	} {
		name, password := "bench-"+rand.Text(), rand.Text()
		if output, err := exec.Command(labScript, "user", name, password).CombinedOutput(); err != nil {
			return fmt.Errorf("%s user: %w: %s", labScript, err, output)
		}
		offered := password
		if c.status == http.StatusUnauthorized {
			offered = "stale"
		}
		if err := proxied.login(name, offered, c.status); err != nil {
			return err
		}
		var times [2][]float64
		for range b.rounds {
			// This zeroes Keystone's count: it would refuse a locked account faster.
			if err := direct.login(name, password, http.StatusCreated); err != nil {
				return err
			}
			for i, door := range []loginDoor{direct, proxied} {
				took, err := door.timeLogins(c.count, name, offered, c.status)
				if err != nil {
					return fmt.Errorf("%s at %s: %w", c.name, door.url, err)
				}
				times[i] = append(times[i], took)
			}
		}
		printRow(c.name, median(times[0]), median(times[1]), median(times[1])/median(times[0]))
	}
	return nil
}

func (b *bench) labDoors() (direct, proxied loginDoor, err error) {
	output, err := exec.Command("bash", "-c", `exports=$("$0" env) && eval "$exports" && echo "$OS_AUTH_URL $OS_CACERT"`, labScript).CombinedOutput()
	if err != nil {
		return direct, proxied, fmt.Errorf("no lab (run `%s up keystone`): %w: %s", labScript, err, output)
	}
	authURL, caFile, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
	ca, caErr := os.ReadFile(caFile)
	p, startErr := b.startOsproxyAt("osproxy", authURL, caFile, noWaiting()...)
	b.cloud.roots.AppendCertsFromPEM(ca)
	client := b.client(&http.Transport{})
	return loginDoor{b, client, authURL + "/auth/tokens"}, loginDoor{b, client, p.origin + "/v3/auth/tokens"}, errors.Join(caErr, startErr)
}
