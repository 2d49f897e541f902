package proxy_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/config"
)

func TestAClientCannotChooseItsAddressBehindABalancer(t *testing.T) {
	const actual, chosen, balancer = "192.0.2.7", "198.51.100.1", "127.0.0.1"
	for name, test := range map[string]struct {
		headers []string
		want    string
	}{
		"both agree":               {[]string{"Forwarded", "for=" + actual, "X-Forwarded-For", actual}, actual},
		"both were appended to":    {[]string{"Forwarded", "for=" + chosen + ", for=" + actual, "X-Forwarded-For", chosen + ", " + actual}, actual},
		"Forwarded names no hop":   {[]string{"Forwarded", "proto=https", "X-Forwarded-For", actual}, actual},
		"its own X-Forwarded-For":  {[]string{"Forwarded", "for=" + actual, "X-Forwarded-For", chosen}, balancer},
		"its own Forwarded":        {[]string{"Forwarded", "for=" + chosen, "X-Forwarded-For", actual}, balancer},
		"the balancer hides it":    {[]string{"Forwarded", "for=_hidden", "X-Forwarded-For", chosen}, balancer},
		"it strikes the other out": {[]string{"Forwarded", "for=" + actual, "X-Forwarded-For", chosen, "Connection", "forwarded"}, balancer},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *config.Config) { c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix(balancer + "/32")} })
			r.want(r.get("/v3", test.headers...), 200, "/v3")
			r.server.Close()
			if log := r.log.String(); !strings.Contains(log, `"address":"`+test.want+`"`) {
				t.Errorf("want the address %s: %s", test.want, log)
			}
		})
	}
}
