package launch

import (
	_ "embed"
	"path/filepath"
)

//go:embed sitecustomize.py
var pythonHook []byte

func (a *arrangement) addPythonHook() {
	a.write("python/ca.pem", []byte(a.ca))
	// A file of this name keeps Python from making the folder, which we could not remove after sudo.
	a.write("python/__pycache__", nil)
	a.prepend("PYTHONPATH", filepath.Dir(a.write("python/sitecustomize.py", pythonHook)))
}
