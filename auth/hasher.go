package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/maypok86/otter/v2"
	"golang.org/x/crypto/argon2"
)

// Argon2id at the lightest in memory of OWASP's settings. They are part of the record format.
const (
	argonPasses = 5
	argonKiB    = 7 << 10
	argonBytes  = 16

	maxHashesAtOnce = 2
	maxKnownHashes  = 20_000
)

// digest stands for secrets within this process.
type digest [sha256.Size]byte

type hasher struct {
	cloud  string
	secret []byte
	slots  chan struct{}
	known  *otter.Cache[digest, Hash]
}

func newHasher(cloud string) *hasher {
	return &hasher{cloud, []byte(rand.Text()), make(chan struct{}, maxHashesAtOnce),
		otter.Must(&otter.Options[digest, Hash]{MaximumSize: maxKnownHashes})}
}

func (h *hasher) digest(parts ...string) digest {
	mac := hmac.New(sha256.New, h.secret)
	for _, part := range parts {
		_, _ = fmt.Fprintf(mac, "%d:%s", len(part), part)
	}
	return digest(mac.Sum(nil))
}

// hash is a password as a record stores it. The salt is the cloud and the
// record's key, so replicas agree on it even after the store has lost everything.
func (h *hasher) hash(ctx context.Context, key, password string) (Hash, error) {
	id := h.digest(key, password)
	if hash, ok := h.known.GetIfPresent(id); ok {
		return hash, nil
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	return h.known.Get(ctx, id, otter.LoaderFunc[digest, Hash](func(context.Context, digest) (Hash, error) {
		salt := []byte("osproxy\x00" + h.cloud + "\x00" + key)
		return Hash(base64.RawStdEncoding.EncodeToString(argon2.IDKey([]byte(password), salt, argonPasses, argonKiB, 1, argonBytes))), nil
	}))
}
