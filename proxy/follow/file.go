package follow

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/textfile"
	"github.com/osproxy/osproxy/internal/urls"
)

// writeTime is how long after its last change a file may still be half-written.
const writeTime = time.Minute

// A file is a clouds.yaml with its secure.yaml, a cloud.conf, or a folder of OS_* files.
type file struct {
	path string
	// fault is what was wrong at the last reading.
	fault string
	// hadFinalNewline has the parts that were well ended at the last good reading.
	hadFinalNewline map[string]bool
}

// A listing is a credential as a file has it now.
type listing struct {
	place
	account
	credential credential
}

// read returns the file's credentials. Its errors never quote the file.
func (f *file) read() ([]listing, error) {
	entries, parts, err := readEntries(f.path)
	if err != nil {
		return nil, err
	}
	var listings []listing
	for _, cloud := range entries {
		listings = append(listings, listingsOf(cloud)...)
	}
	if len(listings) == 0 {
		return nil, errors.New("it has no auth URL with a user and a password, or with an application credential")
	}
	return listings, f.checkEnds(parts, listings)
}

// readEntries also returns the paths of the files that can have the secrets.
func readEntries(path string) (entries []clouds.Cloud, parts []string, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readFolder(path)
	}
	text, err := readRegular(path)
	if err != nil {
		return nil, nil, err
	}
	if cloudConfStart.Match(text) {
		entries, err = readCloudConf(text)
		return entries, []string{path}, err
	}
	files, err := clouds.Load(variables{"OS_CLIENT_CONFIG_FILE": path}.get, filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	for _, name := range files.Names() {
		entries = append(entries, files.Cloud(name))
	}
	return entries, []string{path, filepath.Join(filepath.Dir(path), "secure.yaml")}, nil
}

// readRegular refuses a pipe, which would hang every login.
func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New(path + " is not a regular file")
	}
	return textfile.Read(path)
}

// variables are OS_* variables.
type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func (v variables) cloud(name string) clouds.Cloud {
	delete(v, "OS_CLOUD")
	cloud, _ := clouds.Current(v.get) // With no OS_CLOUD it reads no file, and cannot fail.
	cloud.Name = name
	return cloud
}

func readFolder(path string) (entries []clouds.Cloud, parts []string, err error) {
	children, err := os.ReadDir(path)
	if err != nil {
		return nil, nil, err
	}
	values := variables{}
	for _, child := range children {
		if !strings.HasPrefix(child.Name(), "OS_") {
			continue
		}
		part := filepath.Join(path, child.Name())
		text, err := readRegular(part)
		if err != nil {
			return nil, nil, err
		}
		values[child.Name()], parts = strings.TrimRight(string(text), "\n"), append(parts, part)
	}
	if len(values) == 0 {
		return nil, nil, errors.New("the folder has no OS_* files: to follow a clouds.yaml or a cloud.conf, name that file")
	}
	return []clouds.Cloud{values.cloud("")}, parts, nil
}

// listingsOf returns both of an entry's secrets, since clients differ on which they prefer.
func listingsOf(cloud clouds.Cloud) (listings []listing) {
	root, err := urls.KeystoneRoot(cloud.AuthURL)
	if err != nil {
		return nil
	}
	if login, err := cloud.PasswordLogin(); err == nil && login.Password != "" {
		c := credential{user: userOf(login), value: login.Password}.normalised()
		listings = append(listings, listing{place{cloud.Name, false}, account{root, c.user}, c})
	}
	if login, err := cloud.Credentials(); err == nil && login.ApplicationCredentialID+login.ApplicationCredentialName != "" {
		c := credential{userOf(login), login.ApplicationCredentialID, login.ApplicationCredentialName, login.ApplicationCredentialSecret}.normalised()
		listings = append(listings, listing{place{cloud.Name, true}, account{keystone: root}, c})
	}
	return slices.DeleteFunc(listings, func(l listing) bool { return !utf8.ValidString(l.credential.value) }) // no login can carry it
}

func userOf(login gophercloud.AuthOptions) keystone.Spelling {
	return keystone.SpellingOf(keystone.Entity{ID: login.UserID, Name: login.Username, Domain: keystone.Domain{ID: login.DomainID, Name: login.DomainName}})
}

// checkEnds catches the one cut that still parses, and would cost an attempt: in
// the middle of a secret. Some files never have a final newline, so only its loss counts.
func (f *file) checkEnds(parts []string, listings []listing) error {
	hasFinalNewline := map[string]bool{}
	for _, part := range parts {
		info, err := os.Stat(part)
		if err != nil {
			continue // there need be no secure.yaml
		}
		text, _ := readRegular(part) // it has just been read
		hasFinalNewline[part] = bytes.HasSuffix(text, []byte("\n"))
		endsInSecret := slices.ContainsFunc(listings, func(l listing) bool { return bytes.HasSuffix(text, []byte(l.credential.value)) })
		if endsInSecret && !hasFinalNewline[part] && f.hadFinalNewline[part] && time.Since(info.ModTime()).Abs() < writeTime {
			return errors.New("it ends in a secret and has lost its final newline, so for a minute it counts as half-written")
		}
	}
	f.hadFinalNewline = hasFinalNewline
	return nil
}
