package merge

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/proxy/request"
)

// readByID matches the reads that a list can answer. Networks are left out: which of
// their fields Neutron shows varies by network, and a list's first item decides for all.
var readByID = regexp.MustCompile(`^(/[\w-]+)*/v2\.0/` +
	`(ports|subnets|routers|floatingips|security-groups|security-group-rules)/` +
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// tracingHeaders differ between requests, and change no answer.
var tracingHeaders = []string{"X-Openstack-Request-Id", "X-Request-Id", "Traceparent", "Tracestate"}

// read is a GET that would be held.
type read struct {
	req *http.Request
	// id is set while a list may answer the read.
	id string
	// listKey is shared by the reads that one list may answer.
	listKey  key
	extended bool
}

// key is equal for the reads that may share a batch.
type key [sha256.Size]byte

func newRead(req *http.Request) *read {
	r := &read{req: req}
	if isListable(req) {
		collection, id := path.Split(req.URL.Path)
		r.id, r.listKey = id, keyOf(req, "list", collection)
	}
	return r
}

func (r *read) description() *request.Description { return request.From(r.req.Context()) }

func (r *read) key() key {
	if r.id != "" {
		return r.listKey
	}
	return keyOf(r.req, "identical", r.req.URL.RequestURI())
}

// extendDeadline lets a read wait anew, once. Unmerged, it would have had its own turn by now.
func (r *read) extendDeadline() {
	if r.extended {
		return
	}
	d := *r.description()
	d.Deadline = time.Now().Add(d.Deadline.Sub(d.Arrived))
	r.req, r.extended = r.req.WithContext(request.NewContext(r.req.Context(), &d)), true
}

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
func keyOf(req *http.Request, kind, target string) key {
	text := make([]byte, 0, 1024) // a flood comes this way, so it stays on the stack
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
