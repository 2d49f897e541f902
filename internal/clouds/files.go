package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/osproxy/osproxy/internal/textfile"
)

// Files is clouds.yaml, secure.yaml and clouds-public.yaml, found as openstacksdk finds them.
type Files struct {
	getenv   func(string) string
	dir      string // the client's working folder; empty for ours
	path     string // of clouds.yaml; empty if there is none
	plain    tree   // clouds.yaml
	secure   tree   // secure.yaml
	merged   tree   // the first under the second
	profiles tree
}

// Load reads the files. None of them has to exist, and with an error it returns
// Files as if none did. dir is the client's working folder, or empty for this process's.
func Load(getenv func(string) string, dir string) (*Files, error) {
	f := &Files{getenv: getenv, dir: dir}
	named := getenv("OS_CLIENT_CONFIG_FILE")
	securePaths := f.candidates("secure", getenv("OS_CLIENT_SECURE_FILE"))
	if named != "" { // where gophercloud looks
		securePaths = append(securePaths, filepath.Join(filepath.Dir(named), "secure.yaml"))
	}
	path, plain, plainErr := f.readFirst(f.candidates("clouds", named))
	_, secure, secureErr := f.readFirst(securePaths)
	_, public, publicErr := f.readFirst(f.candidates("clouds-public", ""))
	if err := cmp.Or(plainErr, secureErr, publicErr); err != nil {
		return f, err
	}
	f.path, f.plain, f.secure = path, plain, secure
	f.merged, f.profiles = plain.with(secure), public.child("public-clouds")
	return f, nil
}

// Path is where clouds.yaml was found. It is empty if there is none.
func (f *Files) Path() string { return f.path }

// SecureSets reports whether secure.yaml has a setting for an entry, which then beats that of clouds.yaml.
func (f *Files) SecureSets(name, key string) bool {
	return f.secure.child("clouds").child(name).setting(key) != ""
}

const siteFolder = "/etc/openstack"

func (f *Files) candidates(stem, named string) []string {
	getenv, home := f.getenv, textfile.Home(f.getenv)
	folders := []string{"."}
	for _, under := range [][2]string{
		{getenv("XDG_CONFIG_HOME"), "openstack"},
		{getenv("LOCALAPPDATA"), "OpenStack/openstack"},
		{home, "Library/Application Support/openstack"},
		{cmp.Or(getenv("SNAP_REAL_HOME"), home), ".config/openstack"},
	} {
		if under[0] != "" {
			folders = append(folders, filepath.Join(under[0], under[1]))
		}
	}
	var paths []string
	if named != "" {
		paths = append(paths, named)
	}
	for _, folder := range append(folders, "/etc/xdg/openstack", siteFolder) {
		for _, suffix := range []string{".yaml", ".yml", ".json"} {
			paths = append(paths, filepath.Join(folder, stem+suffix))
		}
	}
	return paths
}

// Locate returns the file that a client means by a setting such as cacert.
func (f *Files) Locate(setting string) string { return textfile.Locate(setting, f.dir, f.getenv) }

func (f *Files) readFirst(paths []string) (string, tree, error) {
	for _, path := range paths {
		path = f.Locate(path)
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
