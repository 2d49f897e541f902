//go:build e2e

package rig

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// AddUser makes a user whose password starts with "planted".
func AddUser(cloud *fakecloud.Cloud, name string) harness.User {
	user := harness.User{Name: name, Password: harness.UniqueName("planted"), Project: fakecloud.Project}
	user.ID = cloud.AddUser(fakecloud.User{Name: name, Password: user.Password})
	return user
}

// LoginRequest is the user's login at the proxy.
func (p *Proxy) LoginRequest(ctx context.Context, user harness.User) *http.Request {
	return NewRequest(ctx, http.MethodPost, p.AuthURL+"/auth/tokens", strings.NewReader(user.LoginBody()), "Content-Type", "application/json")
}

type loop struct {
	block []byte
	at    int
}

// Endless repeats a text for ever.
func Endless(text string) io.Reader {
	return &loop{block: []byte(strings.Repeat(text, 1+32<<10/len(text)))}
}

func (l *loop) Read(p []byte) (int, error) {
	n := copy(p, l.block[l.at:])
	l.at = (l.at + n) % len(l.block)
	return n, nil
}

// Object is the same size bytes each time, and others for another size. Its
// period is prime, so that no buffer can be lost or repeated unnoticed.
func Object(size int64) io.Reader {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(size))
	block := make([]byte, 100_003)
	_, _ = rand.NewChaCha8(seed).Read(block) // it never fails
	return io.LimitReader(&loop{block: block}, size)
}

// Checksum reads to the end, and returns the length and the CRC-32 of what came.
func Checksum(from io.Reader) (string, error) {
	sum := crc32.NewIEEE()
	n, err := io.Copy(sum, from)
	return fmt.Sprintf("%d bytes, CRC %08x", n, sum.Sum32()), err
}
