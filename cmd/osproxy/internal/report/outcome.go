package report

import (
	"net/http"

	"github.com/osproxy/osproxy/proxy"
)

// isError judges how a request ended, as its user would.
func isError(f proxy.Finished) bool {
	if f.Error != nil {
		return f.Error.Reason != "" || f.Status >= http.StatusBadRequest
	}
	return f.Status >= http.StatusBadRequest && !isExpected(f)
}

// isExpected is true of the error statuses that a client gets in its ordinary work.
func isExpected(f proxy.Finished) bool {
	switch f.Status {
	case http.StatusNotFound: // it looks for a name, or waits until something is gone
		return f.Method == http.MethodGet || f.Method == http.MethodHead || f.Method == http.MethodDelete
	case http.StatusUnauthorized: // it asks for versions without a token, or Keystone asks for a second factor
		return f.VersionDocument && f.Token == "" || f.Header.Get("Openstack-Auth-Receipt") != ""
	}
	return false
}
