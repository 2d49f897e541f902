//go:build !linux || tempfiles

// The tag tempfiles lets Linux test this file.

package child

import "os"

// secrets are ordinary files, which end with their Folder.
type secrets struct{}

func (secrets) write(path string, content []byte) error { return os.WriteFile(path, content, 0o600) }

func (secrets) close() error { return nil }
