package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/transport"
)

const maxAnswer = 1 << 20

// reach asks a server directly, with no token. Any status below 500 shows that it is there.
func reach(ctx context.Context, client *http.Client, address string) (result finding, status int, body []byte) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return finding{failed, err.Error(), "correct the URL"}, 0, nil
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return diagnose(address, err), 0, nil
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		result = diagnose(address, err)
	case response.StatusCode >= http.StatusInternalServerError:
		result = finding{failed, address + " answers " + response.Status, "the service is down behind its front end: tell the cloud's operator"}
	case response.TLS == nil:
		result = finding{warned, address + " is plain HTTP, so passwords and tokens travel in the clear", "ask the cloud's operator for an HTTPS endpoint"}
	case len(response.TLS.VerifiedChains) == 0:
		result = success(address + ", checked against the pins")
	default:
		first := slices.MinFunc(response.TLS.VerifiedChains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		result = expiring(address, first.NotAfter)
	}
	return result, response.StatusCode, body
}

func diagnose(address string, err error) finding {
	explanation := transport.Explain(err)
	remedy := cmp.Or(explanation.Remedy, "check the host and port, and whether they need a VPN or HTTPS_PROXY")
	if explanation.Untrusted {
		remedy += "; or check the certificate yourself, and pin it with `osproxy trust URL`"
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return finding{failed, address + ": " + err.Error(), remedy}
}

func checkKeystone(ctx context.Context, client *http.Client, root string) finding {
	result, status, body := reach(ctx, client, root+"/v3/")
	var document struct{ Version struct{ ID string } }
	_ = json.Unmarshal(body, &document, json.MatchCaseInsensitiveNames(true)) // Anything else has no version.
	if result.verdict != failed && !strings.HasPrefix(document.Version.ID, "v3") {
		return finding{failed, fmt.Sprintf("%s/v3/ answers %d, and not as Keystone v3 does", root, status),
			"check the auth URL's port and path: it often ends in :5000/v3 or /identity/v3"}
	}
	return result
}
