package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/textfile"
	"github.com/osproxy/osproxy/internal/urls"
)

// A file has this line, the origin of the cloud's Keystone on the next, and then the CA's chain and its key.
const (
	cloudCAHeader = "# osproxy cloud CA, format 1\n# "
	cloudCAFolder = "cloud-cas"
)

// CloudCAs are lasting CAs, each for some hosts of one cloud. They are for the
// clients of exec that trust only a file of their own. The oldest is first.
type CloudCAs []cloudCA

type cloudCA struct {
	*Authority
	keystone urls.Origin
	path     string
}

// ReadCloudCAs returns those that have not expired. With an error, it returns those that it could read.
func ReadCloudCAs(stateDir string) (cas CloudCAs, failures error) {
	entries, _ := os.ReadDir(folder(stateDir).path(cloudCAFolder)) // it is made with the first
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".pem") {
			continue
		}
		path := folder(stateDir).path(cloudCAFolder, entry.Name())
		ca, err := readCloudCA(path)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("cannot use the CA in %s (%w): restore that file, or delete it", path, err))
		} else if time.Now().Before(ca.signer.Leaf.NotAfter) {
			cas = append(cas, ca)
		}
	}
	return cas, failures
}

func readCloudCA(path string) (cloudCA, error) {
	stored, err := readFile(path)
	if err != nil {
		return cloudCA{}, err
	}
	rest, isKnown := strings.CutPrefix(stored.text, cloudCAHeader)
	line, _, _ := strings.Cut(rest, "\n")
	keystone, err := urls.ParseOrigin(line)
	if !isKnown || err != nil {
		return cloudCA{}, errors.New("it is damaged, or from a newer osproxy")
	}
	signer, err := keyPair(stored, stored)
	return cloudCA{newAuthority(signer), keystone, path}, err
}

// CoverHosts returns a cloud's CAs, with a new one if some of hosts had none.
// It replaces none, since users' files contain them.
func CoverHosts(stateDir string, keystone urls.Origin, hosts []string) (cas CloudCAs, err error) {
	err = folder(stateDir).locked(func() error {
		all, err := ReadCloudCAs(stateDir)
		cas = all.Of(keystone)
		missing := slices.DeleteFunc(normalNames(hosts), func(host string) bool { return cas.For(host) != nil })
		if err != nil || len(missing) == 0 {
			return err
		}
		ca, err := folder(stateDir).createCloudCA(keystone, missing)
		cas = append(cas, ca)
		return err
	})
	return cas, err
}

func (f folder) createCloudCA(keystone urls.Origin, hosts []string) (cloudCA, error) {
	signer, err := newConstrainedSigner(func(ca *x509.Certificate) { permitExactly(ca, hosts) })
	if err != nil {
		return cloudCA{}, fmt.Errorf("making a CA for %q: %w", hosts, err)
	}
	pair, err := encodePair(signer)
	if err != nil {
		return cloudCA{}, err
	}
	if err := textfile.MakeDir(f.path(cloudCAFolder)); err != nil {
		return cloudCA{}, err
	}
	path := f.path(cloudCAFolder, time.Now().UTC().Format("20060102T150405.000000000")+".pem")
	return cloudCA{newAuthority(signer), keystone, path}, textfile.Write(path, append([]byte(cloudCAHeader+keystone.String()+"\n"), pair...), 0o600)
}

// permitExactly constrains both names and addresses: a constraint on one kind leaves all of the other open.
func permitExactly(ca *x509.Certificate, hosts []string) {
	names, addresses := splitNames(hosts)
	ca.PermittedDNSDomains = names
	for _, name := range names {
		// A permitted name permits all below it.
		if !slices.ContainsFunc(names, func(other string) bool { return strings.HasSuffix(other, "."+name) }) {
			ca.ExcludedDNSDomains = append(ca.ExcludedDNSDomains, "."+name)
		}
	}
	if len(names) == 0 {
		ca.PermittedDNSDomains = []string{"invalid"}
	}
	for _, address := range addresses {
		ca.PermittedIPRanges = append(ca.PermittedIPRanges, &net.IPNet{IP: address, Mask: net.CIDRMask(8*len(address), 8*len(address))})
	}
	if len(addresses) == 0 {
		for _, size := range []int{net.IPv4len, net.IPv6len} {
			ca.ExcludedIPRanges = append(ca.ExcludedIPRanges, &net.IPNet{IP: make(net.IP, size), Mask: make(net.IPMask, size)})
		}
	}
}

// Of returns the CAs of the cloud whose Keystone is at an origin.
func (cas CloudCAs) Of(keystone urls.Origin) CloudCAs {
	return slices.DeleteFunc(slices.Clone(cas), func(ca cloudCA) bool { return ca.keystone != keystone })
}

// For returns the CA that was made for a host, or nil.
func (cas CloudCAs) For(host string) *Authority {
	address := net.ParseIP(host)
	for _, ca := range cas {
		if address != nil && ca.canSign(host) || slices.Contains(ca.signer.Leaf.PermittedDNSDomains, host) {
			return ca.Authority
		}
	}
	return nil
}

// PEM returns their roots, for clients to trust.
func (cas CloudCAs) PEM() (text []byte) {
	for _, ca := range cas {
		text = append(text, ca.PEM()...)
	}
	return text
}

// Remove deletes them, and so their keys.
func (cas CloudCAs) Remove() (err error) {
	for _, ca := range cas {
		err = errors.Join(err, os.Remove(ca.path))
	}
	return err
}
