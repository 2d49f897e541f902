package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const maxAnswer = 8 << 20

// answer is what a server said, and the verdict on the way there.
type answer struct {
	finding
	status int // 0 if there was none
	body   []byte
}

// get asks a server directly. Any status below 500 shows that it is there.
func get(ctx context.Context, client *http.Client, address, token string) answer {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return answer{finding: finding{failed, err.Error(), "correct the URL"}}
	}
	request.Header.Set("Accept", "application/json")
	if token != "" {
		request.Header.Set("X-Auth-Token", token)
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{finding: diagnose(address, err)}
	}
	defer response.Body.Close()
	result := answer{status: response.StatusCode}
	switch result.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); {
	case err != nil:
		result.finding = diagnose(address, err)
	case result.status >= http.StatusInternalServerError:
		result.finding = finding{failed, address + " answers " + response.Status, "the service is down behind its front end: tell the cloud's operator"}
	case response.TLS == nil:
		result.finding = finding{warned, address + " is plain HTTP, so passwords and tokens travel in the clear", "ask the cloud's operator for an HTTPS endpoint"}
	default:
		first := slices.MinFunc(response.TLS.VerifiedChains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		result.finding = expiring(address, first.NotAfter)
	}
	return result
}

func diagnose(address string, err error) finding {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return finding{failed, address + ": " + err.Error(), remedy(err)}
}

func remedy(err error) string {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
		return fmt.Sprintf("unknown CA: get the certificate of %q from the cloud's operator, with any that the server leaves out of its chain, and pass it with --upstream-ca", unknown.Cert.Issuer)
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("missing SAN: use a name that the certificate lists, or have it issued again with %s as a subject alternative name", mismatch.Host)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Sprintf("check this machine's clock; if it is right, the cloud's operator must renew the certificate of %q", invalid.Cert.Subject)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "check --upstream-ca; if it is right, the cloud's operator must repair the certificate chain"
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "check the host's spelling, and whether it needs a VPN or HTTPS_PROXY"
	}
	switch text := err.Error(); {
	case errors.Is(err, http.ErrSchemeMismatch):
		return "that port speaks plain HTTP: check the port, or write http://"
	case strings.Contains(text, "remote error: tls:") && strings.Contains(text, "certificate"): // alerts have no exported type
		return "the server wants a client certificate that it trusts: set upstream.cert_file and upstream.key_file"
	case strings.Contains(text, "tls:"):
		return "the server must offer TLS 1.2 or later on that port, and may want a client certificate (upstream.cert_file)"
	}
	return "check the host and port, and whether they need a VPN or HTTPS_PROXY"
}

func checkKeystone(ctx context.Context, client *http.Client, root string) finding {
	result := get(ctx, client, root+"/v3/", "")
	var document struct{ Version struct{ ID string } }
	if result.verdict != failed && (json.Unmarshal(result.body, &document) != nil || !strings.HasPrefix(document.Version.ID, "v3")) {
		return finding{failed, fmt.Sprintf("%s/v3/ answers %d, and not as Keystone v3 does", root, result.status),
			"check the auth URL's port and path: it often ends in :5000/v3 or /identity/v3"}
	}
	return result.finding
}
