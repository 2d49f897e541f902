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

	"github.com/osproxy/osproxy/internal/core/textfile"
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
		if err = createKeyFile(path); err == nil {
			secret, err = textfile.Read(path)
		}
	}
	if err != nil {
		return vaultKey{}, err
	}
	if secret = bytes.TrimSpace(secret); len(secret) < minSecret {
		return vaultKey{}, fmt.Errorf("%s must hold at least %d random characters: delete it to have a new key made", path, minSecret)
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

// createKeyFile links a whole file into place, so that of racing processes one wins and all read its key.
func createKeyFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".kubeconfig-*") // 0600
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = fmt.Fprintln(draft, rand.Text()+rand.Text())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
