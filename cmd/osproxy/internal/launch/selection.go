package launch

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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
	s.command.restoreCAs()
	if o.CloudName != "" {
		s.command.export(o.CloudName, "OS_CLOUD")
	}
	if len(s.authURLs) == 0 && o.Config.Upstream.AuthURL != "" {
		s.authURLs = []string{o.Config.Upstream.VersionedAuthURL()}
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
	return s, nil
}

// checkCAs tells of a CA that cannot be read.
func (s *selection) checkCAs() error {
	for _, ca := range []string{s.config.Upstream.CAFile, s.chosen.CACert} {
		if ca == "" {
			continue
		}
		switch err := pki.CheckCA(ca); {
		case err == nil:
		case ca == s.chosen.CACert && s.chosen.Sets("cacert"): // the command may move to a folder that has it, or another entry
			s.warn(fmt.Sprintf("the CA of the cloud %q: %v", s.chosen.Name, err))
		default:
			return fmt.Errorf("the cloud's CA: %w", err)
		}
	}
	return nil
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
	// A new OS_AUTH_URL must not take the place of the entries.
	hidesEntries := s.chosen.Name == "" && len(s.files.Names()) > 0 && !s.command.hasVariableCloud()
	if s.chosen.AuthURL == "" && len(s.authURLs) > 0 && !hidesEntries {
		root, _ := clouds.SplitAuthURL(s.authURLs[0])
		s.chosen.AuthURL = root + cmp.Or(clouds.Version(s.authURLs[0]), "/v3")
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
	if len(s.authURLs) != 1 || theirs == ours || s.chosen.Implied {
		return nil
	}
	if err := s.config.CheckCredentials(s.chosen, named); err != nil {
		return err
	}
	s.aliases = map[string]string{theirs: ours}
	return nil
}

func (s *selection) isChosen(keystone string) bool {
	isKeystone := func(authURL string) bool { return urls.SameKeystone(authURL, keystone) }
	return isKeystone(s.chosen.AuthURL) || slices.ContainsFunc(s.authURLs, isKeystone)
}

// absolute makes a path mean the same to an outer run, which may have another working folder.
func absolute(source string) string {
	if source == "" || strings.Contains(source, "-----BEGIN") {
		return source
	}
	path, _ := filepath.Abs(source) // with no working folder there is no such file
	return path
}

func (s *selection) warn(sentence string) {
	if !slices.Contains(s.warnings, sentence) {
		s.warnings = append(s.warnings, sentence)
	}
}
