package transport

import (
	"net/url"
	"os"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// ProxyVariables is one family's way to read HTTPS_PROXY and its kin.
type ProxyVariables int

// The families. Python's way is also that of most others.
const (
	GoVariables ProxyVariables = iota
	PythonVariables
	CurlVariables
	WgetVariables
)

// variableNames has, for each setting, the variables in the order in which they are tried.
var variableNames = [...]struct{ http, https, noProxy string }{
	GoVariables:     {"HTTP_PROXY http_proxy", "HTTPS_PROXY https_proxy", "NO_PROXY no_proxy"},
	PythonVariables: {"http_proxy HTTP_PROXY all_proxy ALL_PROXY", "https_proxy HTTPS_PROXY all_proxy ALL_PROXY", "no_proxy NO_PROXY"},
	CurlVariables:   {"http_proxy all_proxy ALL_PROXY", "https_proxy HTTPS_PROXY all_proxy ALL_PROXY", "no_proxy NO_PROXY"},
	WgetVariables:   {"http_proxy", "https_proxy", "no_proxy"},
}

// Go's CONNECT always has the first. Only plain HTTP shows the program's own name.
var goAgent = regexp.MustCompile(`(?i)go-http-client|gophercloud|terraform|opentofu|packer|rclone`)

// VariablesOf tells a client's family by the User-Agent that it sends to a proxy.
func VariablesOf(userAgent string) ProxyVariables {
	switch {
	case strings.HasPrefix(userAgent, "curl/"), strings.HasPrefix(userAgent, "git/"):
		return CurlVariables
	case strings.HasPrefix(userAgent, "Wget/"):
		return WgetVariables
	case goAgent.MatchString(userAgent):
		return GoVariables
	}
	return PythonVariables
}

// proxyFor returns nil if target is dialled directly, as loopback always is.
func (v ProxyVariables) proxyFor(target *url.URL) (*url.URL, error) {
	names := variableNames[v]
	settings := httpproxy.Config{HTTPProxy: firstSet(names.http), HTTPSProxy: firstSet(names.https)}
	if settings == (httpproxy.Config{}) {
		return nil, nil
	}
	settings.NoProxy = firstSet(names.noProxy)
	if v == PythonVariables || v == CurlVariables {
		// To them, .example.com also covers example.com itself.
		hosts := strings.FieldsFunc(settings.NoProxy, func(c rune) bool { return c == ',' || c == ' ' })
		for i, host := range hosts {
			hosts[i] = strings.TrimPrefix(host, ".")
		}
		settings.NoProxy = strings.Join(hosts, ",")
	}
	return settings.ProxyFunc()(target)
}

func firstSet(names string) string {
	for name := range strings.FieldsSeq(names) {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}
