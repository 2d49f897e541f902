package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valkey-io/valkey-go"
	"golang.org/x/sync/singleflight"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/textfile"
)

// answerTimeout is how long a server may be silent before it counts as down.
const answerTimeout = 2 * time.Second

var (
	errClosed   = errors.New("the store is closed")
	errSilent   = errors.New("it does not answer")
	errOddReply = errors.New("the reply is not what Valkey or Redis would send")
)

var pingScript = valkey.NewLuaScript("return 1")

// server is Valkey or Redis. Its client is made on first use, and then reconnects by itself.
type server struct {
	name    string // for errors: no credentials
	options *textfile.Watched[valkey.ClientOption]
	client  atomic.Pointer[valkey.Client]
	first   singleflight.Group

	closed atomic.Bool
	silent atomic.Bool // calls fail at once, so that no caller waits for a dead server
	dials  atomic.Int64
}

func newServer(cfg *config.Config) (*server, error) {
	options, err := watchOptions(cfg)
	if err != nil {
		return nil, err
	}
	return &server{name: "store " + options.Value().InitAddress[0], options: options}, nil
}

// eval sends a script once. After an error, nobody knows whether it ran.
func (s *server) eval(ctx context.Context, script *valkey.Lua, keys []string, args ...string) valkey.ValkeyResult {
	if s.silent.Load() {
		return s.failure(errSilent)
	}
	// The library ignores a context while it dials or its queue is full.
	answer := make(chan valkey.ValkeyResult, 1)
	go func() {
		result := s.run(ctx, script, keys, args)
		answer <- result
		if err := result.Error(); err != nil {
			s.repair(err)
		}
	}()
	select {
	case result := <-answer:
		if err := result.Error(); err != nil {
			return s.failure(err)
		}
		return result
	case <-ctx.Done():
		return s.failure(context.Cause(ctx))
	}
}

// run outlasts a caller who gives up, as the library would close the connection that others share.
func (s *server) run(caller context.Context, script *valkey.Lua, keys, args []string) valkey.ValkeyResult {
	client, err := s.connect()
	if err != nil {
		return valkey.NewErrorResult(err)
	}
	if caller.Err() != nil {
		return valkey.NewErrorResult(context.Canceled)
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	return script.Exec(ctx, client, keys, args)
}

// repair does what the library does not after an error: it follows a changed password
// or CA, leaves a primary that was demoted, and waits for a silent server.
func (s *server) repair(err error) {
	changed, _ := s.options.Refresh() // On an error the last good files stay in use.
	if changed || strings.Contains(err.Error(), "READONLY") {
		s.disconnect()
	}
	if !isTimeout(err) || s.silent.Swap(true) {
		return
	}
	for isTimeout(err) {
		err = s.run(context.Background(), pingScript, nil, nil).Error()
	}
	s.silent.Store(false)
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// failure hides the password, since a server that does not know a command quotes its arguments.
func (s *server) failure(err error) valkey.ValkeyResult {
	if password := s.options.Value().Password; password != "" && strings.Contains(err.Error(), password) {
		err = errors.New(strings.ReplaceAll(err.Error(), password, "***"))
	}
	return valkey.NewErrorResult(fmt.Errorf("%s is unavailable: %w", s.name, err))
}

func (s *server) connect() (valkey.Client, error) {
	if s.closed.Load() {
		return nil, errClosed
	}
	if client := s.client.Load(); client != nil {
		return *client, nil
	}
	made, err, _ := s.first.Do("", func() (any, error) {
		if client := s.client.Load(); client != nil {
			return *client, nil
		}
		client, err := s.newClient()
		if err == nil {
			s.client.Store(&client)
		}
		return client, err
	})
	if s.closed.Load() {
		s.disconnect()
	}
	client, _ := made.(valkey.Client)
	return client, err
}

func (s *server) newClient() (valkey.Client, error) {
	options := *s.options.Value()
	options.Dialer.Control = func(string, string, syscall.RawConn) error {
		s.dials.Add(1)
		return nil
	}
	client, err := valkey.NewClient(options)
	if _, refused := valkey.IsValkeyErr(err); refused && options.Sentinel.MasterSet != "" {
		// Sentinels that have no password refuse to be sent one.
		options.Sentinel.Username, options.Sentinel.Password = "", ""
		anonymous, secondErr := valkey.NewClient(options)
		if secondErr == nil || !strings.Contains(secondErr.Error(), "NOAUTH") {
			return anonymous, secondErr
		}
	}
	return client, err
}

func (s *server) disconnect() {
	if client := s.client.Swap(nil); client != nil {
		go (*client).Close() // takes a second on a silent server
	}
}

func (s *server) close() {
	s.closed.Store(true)
	s.disconnect()
}
