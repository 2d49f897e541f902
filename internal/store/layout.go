package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/redact"
)

const (
	formatVersion = 1

	// A table is spread over shards by the first byte of a key's hash. A cap on
	// each bounds the table without a count that every writer would share.
	shards       = 256
	shardRecords = 1000
)

// Open returns the store that cfg names. One on Valkey or Redis opens even while its server is down.
func Open(cfg *config.Config) (Store, error) {
	if cfg.Store == "" {
		return OpenFolder(cfg.StateDir, cfg.Upstream.AuthURL)
	}
	return openShared(cfg)
}

// Name says where cfg's store is, with no password.
func Name(cfg *config.Config) string {
	if cfg.Store == "" {
		return cfg.StateDir
	}
	return redact.URLs(cfg.Store)
}

// digest makes a name that is safe in a path or a key out of any text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func cloudName(cloud string) string { return digest(cloud)[:16] }

func shardName(index int) string { return fmt.Sprintf("%02x", index) }

// locate says in which shard, and under which name, a key's record is kept.
func locate(key string) (shard, name string) {
	name = digest(key)
	return name[:2], name
}

// successor runs change, and returns nil if there is nothing to write.
func successor(change Change, old []byte, now time.Time) ([]byte, error) {
	// The copy keeps an edit in place from passing for "the same bytes".
	next, err := change(bytes.Clone(old), now)
	if err != nil || bytes.Equal(next, old) {
		return nil, err
	}
	return next, nil
}

// named prefixes an error, if there is one, with the file or key it concerns.
func named(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}
