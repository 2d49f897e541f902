package exports

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/textfile"
	"github.com/osproxy/osproxy/internal/transport"
)

const (
	fetchTimeout = 15 * time.Second
	maxCASize    = 64 << 10
)

// FetchBundle gets the CA with that fingerprint from the proxy at authURL, and
// returns a file in stateDir with that CA and all that this shell trusts already.
func FetchBundle(ctx context.Context, authURL, fingerprint, stateDir string) (path string, err error) {
	fingerprint, err = pki.ParseFingerprint(fingerprint)
	if err != nil {
		return "", err
	}
	cloud, err := clouds.Current(os.Getenv)
	if err != nil {
		return "", err
	}
	origin, _ := clouds.SplitAuthURL(authURL)
	ca, err := fetchCA(ctx, origin+pki.CAPath, fingerprint, cloud)
	if err != nil {
		return "", fmt.Errorf("the proxy at %s %w", origin, err)
	}
	path = filepath.Join(stateDir, "gateways", fmt.Sprintf("%.16s.pem", strings.TrimPrefix(fingerprint, "sha256:")))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	bundle := pki.Bundle(ca, cloud.CACert, os.Getenv("OS_CACERT"), os.Getenv("REQUESTS_CA_BUNDLE"), os.Getenv("SSL_CERT_FILE"))
	return path, textfile.Write(path, bundle, 0o644)
}

// fetchCA returns the CA as PEM. Its errors complete "the proxy ...".
func fetchCA(ctx context.Context, url, fingerprint string, cloud clouds.Cloud) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil || request.URL.Scheme != "https" {
		return nil, errors.New("does not serve TLS, so it has no CA")
	}
	client, err := pki.UpstreamTLS(config.Upstream{CertFile: cloud.Cert, KeyFile: cloud.Key})
	if err != nil {
		return nil, fmt.Errorf("cannot be shown the client certificate: %w", err)
	}
	// The connection is verified below, once the CA is known. Nothing secret is sent over it.
	unverified := &tls.Config{InsecureSkipVerify: true, GetClientCertificate: client.GetClientCertificate}
	direct := &http.Client{
		Transport:     transport.New(transport.Options{TLS: unverified, Direct: true, SingleUse: true}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       fetchTimeout,
	}
	response, err := direct.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: check --public-url, and OS_CERT if it wants a client certificate", transport.Explain(err).Cause)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("serves no CA (status %d): ask its operator for the CA's file, and pass it with --cacert", response.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxCASize))
	if err != nil {
		return nil, errors.New(transport.Explain(err).Cause)
	}
	// Only the one certificate is kept: anyone on the way could have added others.
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil && pki.Fingerprint(ca) == fingerprint {
			return pem.EncodeToMemory(block), verify(response.TLS.PeerCertificates, ca, request.URL.Hostname())
		}
	}
	// The fingerprint that it did serve is not shown, or people would paste that.
	return nil, errors.New("serves a CA with another fingerprint: check the URL, and ask its operator for the fingerprint in its log")
}

// verify checks the proxy's chain as a client will.
func verify(chain []*x509.Certificate, ca *x509.Certificate, host string) error {
	options := x509.VerifyOptions{DNSName: host, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AddCert(ca)
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("serves that CA, but clients would refuse its certificate: %q", err.Error())
	}
	return nil
}
