package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/osproxy/osproxy/internal/core/config"
)

const (
	// answerTimeout is how long a server may be silent before it counts as down.
	answerTimeout = 2 * time.Second
	redialEvery   = 250 * time.Millisecond
)

var (
	errClosed   = errors.New("the store is closed")
	errOddReply = errors.New("the reply is not what Valkey or Redis would send")
)

// link keeps a client connected in the background, so that no caller waits for a dead server.
type link struct {
	name    string // for errors: no credentials
	current atomic.Pointer[connection]
	tried   chan struct{} // closed after the first attempt to connect
	stop    context.CancelFunc
}

// connection is usable until its context ends. The context's cause says why it did.
type connection struct {
	client valkey.Client
	alive  context.Context
	fail   context.CancelCauseFunc
}

func newLink(cfg *config.Config) (*link, error) {
	options, err := clientOptions(cfg)
	if err != nil {
		return nil, err
	}
	open, stop := context.WithCancelCause(context.Background())
	l := &link{name: "store " + options.InitAddress[0], tried: make(chan struct{}), stop: func() { stop(errClosed) }}
	go l.maintain(open, cfg)
	return l, nil
}

func (l *link) maintain(open context.Context, cfg *config.Config) {
	pace := time.NewTicker(redialEvery)
	defer pace.Stop()
	for {
		conn := &connection{}
		conn.alive, conn.fail = context.WithCancelCause(open)
		var err error
		if conn.client, err = connect(cfg); err != nil {
			conn.fail(err)
		}
		if l.current.Swap(conn) == nil {
			close(l.tried)
		}
		<-conn.alive.Done()
		if err == nil {
			go conn.client.Close() // takes a second on a silent server
		}
		select {
		case <-open.Done():
			return
		case <-pace.C:
		}
	}
}

func connect(cfg *config.Config) (valkey.Client, error) {
	options, err := clientOptions(cfg)
	if err != nil {
		return nil, err
	}
	client, err := valkey.NewClient(options)
	if err != nil && options.Password != "" && strings.Contains(err.Error(), options.Password) {
		// A server that does not know a command quotes its arguments.
		err = errors.New(strings.ReplaceAll(err.Error(), options.Password, "***"))
	}
	return client, err
}

// exchange is one round trip.
type exchange func(context.Context, valkey.Client) valkey.ValkeyResult

// do sends a command once. After an error, nobody knows whether it ran.
func (l *link) do(ctx context.Context, send exchange) (valkey.ValkeyResult, error) {
	var none valkey.ValkeyResult
	select {
	case <-l.tried:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return none, named(l.name, context.Cause(ctx))
	}
	conn := l.current.Load()
	if conn.alive.Err() != nil {
		return none, fmt.Errorf("%s is unavailable: %w", l.name, context.Cause(conn.alive))
	}
	// The library ignores a context while its queue is full or it dials. Apart
	// from the caller, the exchange also runs on to find out if the server is down.
	answer := make(chan valkey.ValkeyResult, 1)
	go func() { answer <- conn.run(send) }()
	select {
	case result := <-answer:
		return result, named(l.name, result.Error())
	case <-ctx.Done():
		return none, fmt.Errorf("%s did not answer in time: %w", l.name, context.Cause(ctx))
	}
}

func (c *connection) run(send exchange) valkey.ValkeyResult {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	result := send(ctx, c.client)
	if err := result.Error(); err != nil && needsRedial(err) {
		c.fail(err)
	}
	return result
}

// needsRedial is true when the connection is broken, or leads to a primary that was demoted.
func needsRedial(err error) bool {
	reply, fromServer := valkey.IsValkeyErr(err)
	return !fromServer || strings.Contains(reply.Error(), "READONLY")
}

// eval runs a script.
func (l *link) eval(ctx context.Context, script *valkey.Lua, keys []string, args ...string) (valkey.ValkeyResult, error) {
	return l.do(ctx, func(ctx context.Context, client valkey.Client) valkey.ValkeyResult {
		return script.Exec(ctx, client, keys, args)
	})
}

// evalInts runs a script that returns count integers.
func (l *link) evalInts(ctx context.Context, script *valkey.Lua, count int, keys []string, args ...string) ([]int64, error) {
	result, err := l.eval(ctx, script, keys, args...)
	if err != nil {
		return nil, err
	}
	numbers, err := result.AsIntSlice()
	if err != nil || len(numbers) != count {
		return nil, named(l.name, errOddReply)
	}
	return numbers, nil
}
