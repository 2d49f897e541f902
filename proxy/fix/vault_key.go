package fix

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/osproxy/osproxy/internal/textfile"
)

const minSecret = 32

// vaultKey seals kubeconfigs with AES-256-GCM, and names their records.
type vaultKey struct {
	cipher.AEAD
	naming []byte
}

// name depends on the key, so replicas whose keys differ never touch each other's records.
func (k vaultKey) name(request []string) string {
	mac := hmac.New(sha256.New, k.naming)
	_, _ = fmt.Fprintf(mac, "%q", request)
	return hex.EncodeToString(mac.Sum(nil))
}

// loadKey reads the key file, which it first creates if need be.
func loadKey(path string) (vaultKey, error) {
	secret, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createKeyFile(path); err != nil {
			return vaultKey{}, err
		}
		secret, err = textfile.Read(path)
	}
	if err != nil {
		return vaultKey{}, err
	}
	secret = bytes.TrimSpace(secret)
	if len(secret) < minSecret {
		return vaultKey{}, fmt.Errorf("%s must contain at least %d random characters: delete it to have a new key made", path, minSecret)
	}
	keys, err := hkdf.Key(sha256.New, secret, nil, "osproxy kubeconfigs", 64)
	if err != nil {
		return vaultKey{}, err
	}
	block, err := aes.NewCipher(keys[:32])
	if err != nil {
		return vaultKey{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return vaultKey{aead, keys[32:]}, err
}

// createKeyFile takes a lock, so that of racing processes one writes and all read its key.
func createKeyFile(path string) error {
	if err := textfile.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return textfile.Write(path, []byte(rand.Text()+rand.Text()+"\n"), 0o600)
}
