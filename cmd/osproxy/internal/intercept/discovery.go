package intercept

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/transport"
)

const (
	// A server that has accepted the connection gets longer: a busy Keystone must not pass for none.
	discoveryDialTimeout = 3 * time.Second
	discoveryTimeout     = 10 * time.Second
	maxVersionDocument   = 64 << 10
)

// keystonePaths are where deployments put Keystone.
var keystonePaths = []string{"", "/identity"}

// verdict is what an origin has said of itself.
type verdict int

const (
	unanswered verdict = iota // so it is asked again
	unrelated
	isKeystone
	// isService is an OpenStack service that no catalog lists, as endpoint_overrides may name one.
	isService
)

// discover reports whether an origin is a cloud's, and adds the clouds that it finds there.
// It is for those that no setting names, such as a provider block's auth_url.
func (s *Server) discover(ctx context.Context, at origin) bool {
	answer := s.discovering.DoChan(at.String(), func() (any, error) {
		found, asked := s.verdicts.Load(at)
		if !asked || found == unanswered {
			found = s.examine(at)
			s.verdicts.Store(at, found)
		}
		return found, nil
	})
	select {
	case found := <-answer:
		return found.Val == isKeystone || found.Val == isService
	case <-ctx.Done():
		return false
	}
}

func (s *Server) examine(at origin) verdict {
	if isLinkLocal(at.url().Hostname()) {
		return unrelated
	}
	ctx, cancel := context.WithTimeout(s.running, discoveryTimeout)
	defer cancel()
	verdicts := make([]verdict, len(keystonePaths))
	var asking sync.WaitGroup
	for i, path := range keystonePaths {
		asking.Go(func() { verdicts[i] = ask(ctx, at.String()+path+"/v3") })
	}
	asking.Wait()

	if i := slices.Index(verdicts, isKeystone); i >= 0 {
		s.rememberKeystone(at, keystonePaths[i])
		return s.foundKeystone(at, keystonePaths[i])
	}
	if slices.Contains(verdicts, unanswered) {
		if path, found := s.recallKeystone(at); found {
			return s.foundKeystone(at, path)
		}
		return unanswered
	}
	// A service is paced with a cloud that is in use. It would pass for one that upstream.bypass names.
	if s.clouds.first(func(c *cloud) bool { return c.used.Load() }) == nil || len(s.options.Config.Upstream.Bypass) > 0 {
		return unrelated
	}
	if slices.Contains(verdicts, isService) || ask(ctx, at.String()+"/") == isService {
		return isService
	}
	return unrelated
}

func (s *Server) foundKeystone(at origin, path string) verdict {
	if _, err := s.addDiscovered(at.String()+path, Trust{}); err != nil {
		s.warn(at.String() + " is not guarded: " + err.Error())
		return unrelated
	}
	return isKeystone
}

// warnOfUnansweredDiscovery names the origins that were tunnelled on a guess.
func (s *Server) warnOfUnansweredDiscovery() {
	for at := range s.tunnelled.Range {
		if found, _ := s.verdicts.Load(at); found == unanswered {
			s.warn(at.(origin).String() + " did not say whether it is a Keystone, so no login to it was guarded: if it is one, name it with --auth-url")
		}
	}
}

var errLinkLocal = errors.New("a link-local address")

// isLinkLocal is true of metadata services, which get no request that the command did not make.
func isLinkLocal(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Unmap().IsLinkLocalUnicast()
}

func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); isLinkLocal(host) {
		return errLinkLocal
	}
	return nil
}

// ask gets one URL, and follows no redirect. It sends no credential, so it need not verify the server.
func ask(ctx context.Context, url string) verdict {
	var wantsCertificate atomic.Bool
	client := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DialContext:       (&net.Dialer{Timeout: discoveryDialTimeout, Control: refuseLinkLocal}).DialContext,
		DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				wantsCertificate.Store(true)
				return &tls.Certificate{}, nil
			},
		},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return unrelated
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"osproxy discovery"}}
	answer, err := client.RoundTrip(request)
	if err != nil {
		if ctx.Err() == nil && (wantsCertificate.Load() || isConclusive(err)) {
			return unrelated
		}
		return unanswered
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxVersionDocument))
	if err != nil {
		return unanswered
	}
	return readVerdict(answer.StatusCode, answer.Header, body)
}

// isConclusive is true of failures that a working Keystone would not cause.
func isConclusive(err error) bool {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS || transport.IsAlert(err) || errors.Is(err, errLinkLocal)
}

type version struct {
	ID         string `json:"id"`
	Status     string `json:"status"`
	MediaTypes []struct {
		Type string `json:"type"`
	} `json:"media-types"`
}

func (v version) isKeystone() bool {
	for _, media := range v.MediaTypes {
		if strings.HasPrefix(media.Type, "application/vnd.openstack.identity") {
			return true
		}
	}
	// Some vendors leave the media types out. Other services call a version CURRENT.
	return len(v.MediaTypes) == 0 && strings.HasPrefix(v.ID, "v3") && v.Status == "stable"
}

func readVerdict(status int, header http.Header, body []byte) verdict {
	switch status {
	case http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return unanswered
	}
	var document struct {
		Version  version   `json:"version"`
		Versions []version `json:"versions"`
	}
	_ = json.Unmarshal(body, &document) // what cannot be read is no version document
	switch {
	case status/100 == 2 && document.Version.isKeystone():
		return isKeystone
	case header.Get("X-Openstack-Request-Id") != "",
		len(document.Versions) > 0 && strings.HasPrefix(document.Versions[0].ID, "v") && document.Versions[0].Status != "":
		return isService
	}
	return unrelated
}
