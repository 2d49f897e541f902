package intercept

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/osproxy/osproxy/internal/urls"
)

// questions are what discovery asks below a possible root. A front end
// may redirect or forbid the first, but must route the login's own path.
var questions = []struct {
	path          string
	showsKeystone func(root string, answer *http.Response, body []byte) bool
}{
	{"/v3", isKeystonesVersion},
	{"/v3/auth/tokens", isKeystonesChallenge},
}

func isKeystonesVersion(_ string, answer *http.Response, body []byte) bool {
	var document struct {
		Version struct {
			ID         string `json:"id"`
			Status     string `json:"status"`
			MediaTypes []struct {
				Type string `json:"type"`
			} `json:"media-types"`
		} `json:"version"`
	}
	if answer.StatusCode/100 != 2 {
		return false
	}
	_ = json.Unmarshal(body, &document) // what cannot be read is no version document
	version := document.Version
	for _, media := range version.MediaTypes {
		if strings.HasPrefix(media.Type, "application/vnd.openstack.identity") {
			return true
		}
	}
	// Some vendors leave the media types out. Other services call a version CURRENT.
	return len(version.MediaTypes) == 0 && strings.HasPrefix(version.ID, "v3") && version.Status == "stable"
}

// isKeystonesChallenge tells Keystone from Cinder and Placement, which give the same 401, but name another URL and have no such Vary.
func isKeystonesChallenge(root string, answer *http.Response, _ []byte) bool {
	uri, isChallenge := strings.CutPrefix(answer.Header.Get("Www-Authenticate"), "Keystone uri=")
	return answer.StatusCode == http.StatusUnauthorized && isChallenge &&
		(httpguts.HeaderValuesContainsToken(answer.Header["Vary"], "X-Auth-Token") || urls.SameKeystone(strings.Trim(uri, `"'`), root))
}
