package cork

import (
	"errors"
	"io"
	"net"
	"slices"
	"testing"
)

// recorder notes each write that reaches it.
type recorder struct {
	net.Conn
	writes []string
	err    error
}

func (r *recorder) Write(p []byte) (int, error) {
	r.writes = append(r.writes, string(p))
	return len(p), r.err
}

func writeEach(to io.Writer, texts ...string) func() error {
	return func() (err error) {
		for _, text := range texts {
			_, writeErr := io.WriteString(to, text)
			err = errors.Join(err, writeErr)
		}
		return err
	}
}

func TestOnlyGatheredWritesLeaveAsOne(t *testing.T) {
	socket := new(recorder)
	conn := &Conn{Conn: socket}
	err := errors.Join(writeEach(conn, "a", "b")(), conn.Gather(writeEach(conn, "c", "d")), writeEach(conn, "e")())
	if want := []string{"a", "b", "cd", "e"}; err != nil || !slices.Equal(socket.writes, want) {
		t.Errorf("got %q and %v, want %q", socket.writes, err, want)
	}
}

func TestAFailureOfTheSocketReachesTheWriter(t *testing.T) {
	conn := &Conn{Conn: &recorder{err: net.ErrClosed}}
	if err := conn.Gather(writeEach(conn, "a")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
