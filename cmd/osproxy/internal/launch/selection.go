package launch

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/urls"
)

// selection is the clouds that a command may use, found as its clients will find them.
type selection struct {
	command     invocation
	config      *config.Config
	rewriteURLs bool
	files       *clouds.Files
	// authURLs are the clouds of osproxy's own settings.
	authURLs []string
	// chosen is the cloud of a client that names none itself. Its AuthURL may be empty.
	chosen clouds.Cloud
	// aliases leads from a Keystone's root to the one that --auth-url puts in its place.
	aliases  map[string]string
	warnings []string
}

func selectClouds(o Options) (*selection, error) {
	s := &selection{command: invocation{o.Args, o.Environ}, config: o.Config, rewriteURLs: o.RewriteURLs, authURLs: o.AuthURLs}
	if o.CloudName != "" {
		s.command.export(o.CloudName, "OS_CLOUD")
	}
	if len(s.authURLs) == 0 && o.Config.Upstream.AuthURL != "" {
		s.authURLs = []string{o.Config.Upstream.AuthURL + "/v3"}
	}
	for _, authURL := range s.authURLs {
		if _, err := urls.KeystoneRoot(authURL); err != nil {
			return nil, fmt.Errorf("--auth-url: %w", err)
		}
	}
	// The command may find a clouds.yaml that we do not, and discovery then finds its cloud.
	if err := s.choose(); err != nil && (o.RewriteURLs || o.CloudName != "") {
		return nil, err
	}
	if o.RewriteURLs {
		if err := s.checkForRewriting(len(o.AuthURLs) > 0); err != nil {
			return nil, err
		}
	}
	for _, ca := range []string{o.Config.Upstream.CAFile, s.chosen.CACert} {
		if ca == "" {
			continue
		}
		if err := pki.CheckCA(ca); err != nil {
			return nil, fmt.Errorf("the cloud's CA: %w", err)
		}
	}
	return s, nil
}

// choose fills in files and chosen, even with an error.
func (s *selection) choose() error {
	var loadErr, err error
	s.files, loadErr = clouds.Load(s.command.setting, s.command.workingFolder())
	if loadErr != nil {
		s.warn("the clouds in clouds.yaml are not known to the proxy: " + loadErr.Error())
	}
	s.chosen, err = s.files.Current()
	if err != nil {
		s.chosen = s.files.Variables()
		return cmp.Or(loadErr, err)
	}
	names := s.files.Names()
	if s.chosen.Name == "" && s.chosen.AuthURL == "" && len(names) == 1 && !s.command.hasVariableCloud() {
		s.chosen = s.files.Cloud(names[0])
	}
	// A new OS_AUTH_URL must not take the place of the entries.
	hidesEntries := s.chosen.Name == "" && len(names) > 0 && !s.command.hasVariableCloud()
	if s.chosen.AuthURL == "" && len(s.authURLs) > 0 && !hidesEntries {
		s.chosen.AuthURL = completeAuthURL(s.authURLs[0])
	}
	return nil
}

// checkForRewriting handles the run in which only the chosen clouds are guarded.
func (s *selection) checkForRewriting(named bool) error {
	if s.chosen.AuthURL == "" && len(s.authURLs) == 0 {
		return errors.New("--rewrite-urls needs a cloud: pass --auth-url, or set OS_CLOUD or OS_AUTH_URL")
	}
	s.warnings = append(s.warnings, s.chosen.Warnings(s.command.environ)...)
	if s.chosen.AuthURL == "" {
		return nil
	}
	theirs, err := urls.KeystoneRoot(s.chosen.AuthURL)
	if err != nil {
		return fmt.Errorf("the cloud's auth URL: %w", err)
	}
	// One cloud in osproxy's own settings takes the place of the one in OS_CLOUD or OS_AUTH_URL.
	ours := s.config.Upstream.AuthURL
	if len(s.authURLs) != 1 || theirs == ours || s.command.setting("OS_CLOUD")+s.command.setting("OS_AUTH_URL") == "" {
		return nil
	}
	// The password of another cloud would leak, and count as a failure.
	if !named && s.config.IsAnotherCloud(theirs) {
		return fmt.Errorf("the credentials in OS_CLOUD or OS_* are for %q, but the config's cloud is %s: if these are one cloud, confirm it with --auth-url", theirs, ours)
	}
	s.aliases = map[string]string{theirs: ours}
	return nil
}

func (s *selection) isChosen(keystone string) bool {
	isKeystone := func(authURL string) bool { return urls.SameKeystone(authURL, keystone) }
	return isKeystone(s.chosen.AuthURL) || slices.ContainsFunc(s.authURLs, isKeystone)
}

// clientCAs returns what the CA variables name.
func (s *selection) clientCAs() []string {
	cas := []string{s.files.Locate(s.command.setting("OS_CACERT")), s.files.Locate(s.command.variable("OS_CACERT"))}
	for _, name := range caVariables {
		cas = append(cas, s.files.Locate(s.command.variable(name)))
	}
	return cas
}

// trustOf returns every CA that some client of the cloud would have trusted, since clients differ in which they prefer.
func (s *selection) trustOf(cloud clouds.Cloud) intercept.Trust {
	trust := intercept.Trust{Cert: absolute(cloud.Cert), Key: absolute(cloud.Key)}
	for _, ca := range append(s.clientCAs(), cloud.CACert, s.config.Upstream.CAFile) {
		trust.CAs = append(trust.CAs, absolute(ca))
	}
	return trust
}

// absolute makes a path mean the same to an outer run, which may have another working folder.
func absolute(source string) string {
	if source == "" || strings.Contains(source, "-----BEGIN") {
		return source
	}
	path, _ := filepath.Abs(source) // with no working folder there is no such file
	return path
}

func (s *selection) warn(sentence string) { s.warnings = append(s.warnings, sentence) }

// splitAuthURL parts Keystone's root from the ending, such as "/v2.0/", by which clients choose a version.
func splitAuthURL(authURL string) (root, ending string, valid bool) {
	root, err := urls.KeystoneRoot(authURL)
	if err != nil {
		return "", "", false
	}
	whole, _ := urls.Parse(authURL)
	return root, strings.TrimPrefix(whole.String(), root), true
}

// completeAuthURL spells a URL from osproxy's own settings so that every client can use it.
func completeAuthURL(authURL string) string {
	root, ending, _ := splitAuthURL(authURL)
	if !strings.HasPrefix(ending, "/v2") {
		ending = "/v3"
	}
	return root + ending
}
