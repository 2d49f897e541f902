//go:build e2e

package hostile_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

func TestHugeHeadersOnHTTP1(t *testing.T) {
	s := newStage(t)
	var arrived atomic.Int64
	nova := s.mount(t, "compute", func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	s.run(t, flat, func() {
		start := "GET " + strings.TrimPrefix(nova, "https://"+s.Listen)
		const version = " HTTP/1.1\r\nHost: proxy\r\n"
		shapes := [][2]string{{start + "/", "a"}, {start + version + "X-Pad: ", "a"}, {start + version, "A: b\r\n"}}
		config := s.TLS(t, "http/1.1")
		crowd(t, 16*len(shapes), 16, func(i int) error {
			conn, err := s.dial(t, config)
			if err != nil {
				return err
			}
			shape := shapes[i%len(shapes)]
			go func() { // until the proxy hangs up
				_, _ = io.CopyN(conn, io.MultiReader(strings.NewReader(shape[0]), rig.Endless(shape[1])), 100*rig.MiB)
			}()
			if got := rig.Read(http.ReadResponse(bufio.NewReader(conn), nil)); got.Status != http.StatusRequestHeaderFieldsTooLarge {
				return fmt.Errorf("%q got %d %s", shape, got.Status, got.Body)
			}
			return awaitHangUp(conn)
		})
		s.wantOnlyLargeHeadersPass(t, s.clients[0], nova, &arrived)
	})
}

func TestHugeHeadersOnHTTP2(t *testing.T) {
	s := newStage(t)
	var arrived atomic.Int64
	nova := s.mount(t, "compute", func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	s.run(t, flat, func() {
		path := strings.TrimPrefix(nova, "https://"+s.Listen)
		blocks := [][]byte{
			headerBlock(path, 1, strings.Repeat("a", 8*rig.MiB)),
			headerBlock(path, rig.MiB, ""),
			// After the first, each of these takes one byte: 12 KB stand for 30 MB.
			headerBlock(path, 10_000, strings.Repeat("a", 3000)),
		}
		config := s.TLS(t, "h2")
		crowd(t, 16*len(blocks), 16, func(i int) error {
			conn, err := s.dial(t, config)
			if err != nil {
				return err
			}
			go sendHeaderBlock(conn, blocks[i%len(blocks)], true)
			return awaitRefusal(conn)
		})
		s.wantOnlyLargeHeadersPass(t, s.clients[1], nova, &arrived)
	})
}

// wantOnlyLargeHeadersPass checks that 60 KiB of headers reach the cloud, and that nothing did before.
func (s *stage) wantOnlyLargeHeadersPass(t *testing.T, client rig.Client, url string, arrived *atomic.Int64) {
	t.Helper()
	client.Do(s.request(t, http.MethodGet, url, nil, "X-Service-Token", strings.Repeat("a", 60<<10))).Expect(t, http.StatusOK)
	if got := arrived.Load(); got != 1 {
		t.Errorf("%d requests reached the cloud, want only the one within the limit", got)
	}
}

func headerBlock(path string, fields int, value string) []byte {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	write := func(name, value string) { _ = encoder.WriteField(hpack.HeaderField{Name: name, Value: value}) } // to memory
	write(":method", http.MethodGet)
	write(":scheme", "https")
	write(":authority", "proxy")
	write(":path", path)
	for range fields {
		write("x-pad", value)
	}
	return block.Bytes()
}

// sendHeaderBlock ignores errors, since the proxy may hang up at any point.
func sendHeaderBlock(conn net.Conn, block []byte, whole bool) {
	_, _ = io.WriteString(conn, http2.ClientPreface)
	framer, frames := http2.NewFramer(conn, nil), slices.Collect(slices.Chunk(block, 16<<10))
	_ = framer.WriteSettings()
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: frames[0], EndStream: true, EndHeaders: whole && len(frames) == 1})
	for i := 1; i < len(frames); i++ {
		_ = framer.WriteContinuation(1, whole && i == len(frames)-1, frames[i])
	}
}

// awaitRefusal accepts a 431, or the end of the connection: HTTP/2 cannot skip a header block.
func awaitRefusal(conn net.Conn) error {
	framer := http2.NewFramer(nil, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	for {
		frame, err := framer.ReadFrame()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.New("the proxy neither answered nor hung up")
		} else if err != nil {
			return nil
		}
		if answer, ok := frame.(*http2.MetaHeadersFrame); ok {
			if status := answer.PseudoValue("status"); status != "431" {
				return fmt.Errorf("got %s, want 431", status)
			}
			return nil
		}
	}
}
