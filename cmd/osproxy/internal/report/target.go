package report

import (
	"net/http"
	"slices"

	"github.com/osproxy/osproxy/internal/apipath"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

// objectHeaders mark the answers of Swift, Ceph and S3.
var objectHeaders = []string{"Etag", "X-Trans-Id", "X-Amz-Request-Id"}

// targetOf is what may be shown of a path. Where no catalog lists the service,
// its words could be containers and objects, until the cloud answers as an API.
func targetOf(route catalog.Route, answer http.Header) apipath.Target {
	target := apipath.Of(route)
	if target.IsUnlisted && !isFromAPI(answer) {
		return apipath.Target{Route: "/...", IsPrivate: true}
	}
	return target
}

func isFromAPI(answer http.Header) bool {
	return (request.IsJSON(answer) || answer.Get("X-Openstack-Request-Id") != "") &&
		!slices.ContainsFunc(objectHeaders, func(name string) bool { return answer.Get(name) != "" })
}
