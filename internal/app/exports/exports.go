// Package exports tells clients of every kind where the proxy is.
package exports

import (
	"net/url"
	"slices"
	"strings"
)

// Variable is one environment variable.
type Variable struct{ Name, Value string }

// Target is the proxy as a client sees it.
type Target struct {
	AuthURL string
	CAFile  string // empty if the client needs none
}

// Variables returns what a client's environment needs. Each family of clients
// has its own variable for the CA.
func (t Target) Variables(getenv func(string) string) []Variable {
	variables := []Variable{{"OS_AUTH_URL", t.AuthURL}}
	if t.CAFile != "" {
		for _, name := range []string{"OS_CACERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"} {
			variables = append(variables, Variable{name, t.CAFile})
		}
	}
	proxy, err := url.Parse(t.AuthURL)
	if err != nil {
		return variables
	}
	// Clients differ in which spelling they prefer, so both get the same list.
	var direct []string
	for host := range strings.SplitSeq(getenv("NO_PROXY")+","+getenv("no_proxy")+","+proxy.Hostname(), ",") {
		if host = strings.TrimSpace(host); host != "" && !slices.Contains(direct, host) {
			direct = append(direct, host)
		}
	}
	if slices.Contains(direct, "*") { // which most clients only honour alone
		return variables
	}
	list := strings.Join(direct, ",")
	return append(variables, Variable{"NO_PROXY", list}, Variable{"no_proxy", list})
}
