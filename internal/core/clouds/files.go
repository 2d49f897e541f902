package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/osproxy/osproxy/internal/core/textfile"
)

// Files is clouds.yaml, secure.yaml and clouds-public.yaml, found as openstacksdk finds them.
type Files struct {
	getenv   func(string) string
	path     string // of clouds.yaml; empty if there is none
	merged   tree   // clouds.yaml under secure.yaml
	profiles tree
}

// Load reads the files. None of them has to exist.
func Load(getenv func(string) string) (*Files, error) {
	named := getenv("OS_CLIENT_CONFIG_FILE")
	path, plain, err := readFirst(candidates(getenv, "clouds", named))
	if err != nil {
		return nil, err
	}
	securePaths := candidates(getenv, "secure", getenv("OS_CLIENT_SECURE_FILE"))
	if named != "" { // where gophercloud looks
		securePaths = append(securePaths, filepath.Join(filepath.Dir(named), "secure.yaml"))
	}
	_, secure, err := readFirst(securePaths)
	if err != nil {
		return nil, err
	}
	_, public, err := readFirst(candidates(getenv, "clouds-public", ""))
	if err != nil {
		return nil, err
	}
	return &Files{getenv: getenv, path: path, merged: plain.with(secure), profiles: public.child("public-clouds")}, nil
}

const siteFolder = "/etc/openstack"

func candidates(getenv func(string) string, stem, named string) []string {
	folders := []string{"."}
	for _, under := range [][2]string{
		{getenv("XDG_CONFIG_HOME"), "openstack"},
		{getenv("LOCALAPPDATA"), "OpenStack/openstack"},
		{home(getenv), "Library/Application Support/openstack"},
		{home(getenv), ".config/openstack"},
	} {
		if under[0] != "" {
			folders = append(folders, filepath.Join(under[0], under[1]))
		}
	}
	var paths []string
	if named != "" {
		paths = append(paths, named)
	}
	for _, folder := range append(folders, siteFolder) {
		for _, suffix := range []string{".yaml", ".yml", ".json"} {
			paths = append(paths, filepath.Join(folder, stem+suffix))
		}
	}
	return paths
}

func home(getenv func(string) string) string {
	return cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
}

func readFirst(paths []string) (string, tree, error) {
	for _, path := range paths {
		text, err := textfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return "", nil, err
		}
		content, err := parse(text)
		if err != nil {
			return "", nil, fmt.Errorf("%s: %w", path, err)
		}
		return path, content, nil
	}
	return "", nil, nil
}
