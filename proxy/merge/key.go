package merge

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/proxy/request"
)

// readByID matches the reads that a list can answer. Networks are left out: which of
// their fields Neutron shows varies by network, and a list's first item decides for all.
var readByID = regexp.MustCompile(`^(/[\w-]+)*/v2\.0/` +
	`(ports|subnets|routers|floatingips|security-groups|security-group-rules)/` +
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// tracingHeaders differ between requests, and change no answer.
var tracingHeaders = []string{"X-Openstack-Request-Id", "X-Request-Id", "Traceparent", "Tracestate"}

func isListable(req *http.Request) bool {
	d := request.From(req.Context())
	// Access rules match paths, so a list could be allowed where a read is not, or the reverse.
	if d.Service() != "network" || d.Identity.Project.ID == "" || d.Identity.HasAccessRules {
		return false
	}
	for name := range req.Header {
		if strings.HasPrefix(name, "If-") {
			return false
		}
	}
	return readByID.MatchString(req.URL.RequestURI())
}

// keyOf covers all that the cloud or a limit could tell two reads of a target apart by. The token is a header.
func keyOf(req *http.Request, kind, target string) limit.GroupKey {
	text := make([]byte, 0, 1024) // every read comes this way, so it stays on the stack
	text = appendFields(text, kind, request.From(req.Context()).Address, req.URL.Scheme, req.URL.Host, req.Host, target)
	names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(req.Header))
	slices.Sort(names)
	for _, name := range names {
		if !slices.Contains(tracingHeaders, name) {
			text = appendFields(appendFields(text, name), req.Header[name]...)
		}
	}
	return sha256.Sum256(text)
}

// appendFields appends their number, and each with its length, so that no two lists look alike.
func appendFields(text []byte, fields ...string) []byte {
	text = binary.AppendUvarint(text, uint64(len(fields)))
	for _, field := range fields {
		text = append(binary.AppendUvarint(text, uint64(len(field))), field...)
	}
	return text
}
