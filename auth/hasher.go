package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"golang.org/x/crypto/argon2"
	"golang.org/x/sync/semaphore"

	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/cache"
)

// Argon2id at the lightest in memory of OWASP's settings. They are part of the record format.
const (
	argonPasses = 5
	argonKiB    = 7 << 10
	argonBytes  = 16

	maxHashesAtOnce = 2
)

// idKey is a variable so that tests can choose what a hash costs.
var idKey = argon2.IDKey

// digest stands for secrets within this process.
type digest [sha256.Size]byte

type hasher struct {
	cloud  string
	secret []byte
	known  cache.Cache[digest, lockout.Hash]

	// A hash takes a place in its own queue before it may wait for a slot, so
	// a flood from one address is never more than a few hashes ahead of another's.
	queues cache.Cache[hashQueue, *semaphore.Weighted]
	slots  *semaphore.Weighted
}

// hashQueue keeps made-up names apart from the accounts behind the same address.
type hashQueue struct {
	address   string
	confirmed bool
}

func newHasher(cloud string) *hasher {
	return &hasher{
		cloud:  cloud,
		secret: []byte(rand.Text()),
		known:  cache.New[digest, lockout.Hash](maxRemembered),
		queues: cache.New[hashQueue, *semaphore.Weighted](maxRemembered),
		slots:  semaphore.NewWeighted(maxHashesAtOnce),
	}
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
func (h *hasher) hash(ctx context.Context, from hashQueue, key, password string) (lockout.Hash, error) {
	id := h.digest(key, password)
	if hash, ok := h.known.Get(id); ok {
		return hash, nil
	}
	queue := h.queues.GetOrAdd(from, func() *semaphore.Weighted { return semaphore.NewWeighted(maxHashesAtOnce) })
	for _, turn := range []*semaphore.Weighted{queue, h.slots} {
		if err := turn.Acquire(ctx, 1); err != nil {
			return "", err
		}
		defer turn.Release(1)
	}
	return h.known.Load(ctx, id, func() (lockout.Hash, error) {
		salt := []byte("osproxy\x00" + h.cloud + "\x00" + key)
		hash := idKey([]byte(password), salt, argonPasses, argonKiB, 1, argonBytes)
		return lockout.Hash(base64.RawStdEncoding.EncodeToString(hash)), nil
	})
}
