package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/osproxy/osproxy/internal/core/config"
)

// luaNow starts every script that needs the server's clock, in microseconds.
const luaNow = `
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]
`

// luaRead returns the time, and the record if there is one.
const luaRead = luaNow + `
return {string.format('%.0f', now), redis.call('HGET', KEYS[1], ARGV[1]) or nil}`

// luaSwap writes a record if it still is as it was read.
const luaSwap = `
local name, old, new, capacity = unpack(ARGV)
local current = redis.call('HGET', KEYS[1], name)
if (current or '') ~= old then return 'conflict' end
if not current and redis.call('HLEN', KEYS[1]) >= tonumber(capacity) then return 'full' end
redis.call('HSET', KEYS[1], name, new)
return 'written'`

// luaList returns the time, then a shard's names and records in turn.
const luaList = luaNow + `
local reply = redis.call('HGETALL', KEYS[1])
table.insert(reply, 1, string.format('%.0f', now))
return reply`

// luaHealth returns when the data was founded, and the time. Another server
// process founds it anew, since a snapshot or a promoted replica may lack the
// last writes. It always writes, so that a server that refuses writes is ill.
const luaHealth = luaNow + `
local info = redis.pcall('INFO', 'server')
local process = type(info) == 'string' and info:match('run_id:(%x+)') or ''
local founded, founder = (redis.call('GET', KEYS[1]) or ''):match('^(%d+) (%x*)$')
if founder ~= process then founded = string.format('%.0f', now) end
redis.call('SET', KEYS[1], founded .. ' ' .. process)
return {tonumber(founded), now}`

// shared keeps each shard in a hash on Valkey or Redis. All records have one
// hash tag, so on a Cluster they live and die with the key that Health watches.
type shared struct {
	*buckets
	link                     *link
	prefix                   string
	capacity                 int // records in a shard
	read, swap, list, health *valkey.Lua
}

func openShared(cfg *config.Config) (Store, error) {
	link, err := newLink(cfg)
	if err != nil {
		return nil, err
	}
	prefix := "osproxy:v" + strconv.Itoa(formatVersion) + ":" + cloudName(cfg.Upstream.AuthURL)
	return &shared{
		buckets:  newBuckets(link, prefix+":{buckets}:"),
		link:     link,
		prefix:   prefix + ":{records}:",
		capacity: shardRecords,
		read:     valkey.NewLuaScript(luaRead),
		swap:     valkey.NewLuaScript(luaSwap),
		list:     valkey.NewLuaScript(luaList),
		health:   valkey.NewLuaScript(luaHealth),
	}, nil
}

func (s *shared) hash(table, shard string) string { return s.prefix + table + ":" + shard }

func (s *shared) Update(ctx context.Context, table, key string, change Change) error {
	shard, name := locate(key)
	hash := s.hash(table, shard)
	for conflicts := 0; ; conflicts++ {
		if done, err := s.try(ctx, hash, name, change); done || err != nil {
			return err
		}
		// Writers that collided spread out, or each round would again have one winner.
		select {
		case <-ctx.Done():
		case <-time.After(rand.N(time.Millisecond << min(conflicts, 5))):
		}
	}
}

// try is not done if another writer got in between its read and its write.
func (s *shared) try(ctx context.Context, hash, name string, change Change) (done bool, err error) {
	now, found, err := s.fetch(ctx, s.read, hash, name)
	if err != nil {
		return false, err
	}
	var old []byte
	if len(found) > 0 {
		old = []byte(found[0])
	}
	next, err := successor(change, old, now)
	if next == nil {
		return true, named(hash+" "+name, err)
	}
	result, err := s.link.eval(ctx, s.swap, []string{hash}, name, string(old), string(next), strconv.Itoa(s.capacity))
	if err != nil {
		return false, err
	}
	outcome, err := result.ToString()
	if outcome == "full" {
		err = ErrFull
	}
	return outcome == "written", named(hash, err)
}

// fetch runs a script whose reply starts with the time.
func (s *shared) fetch(ctx context.Context, script *valkey.Lua, hash string, args ...string) (time.Time, []string, error) {
	result, err := s.link.eval(ctx, script, []string{hash}, args...)
	if err != nil {
		return time.Time{}, nil, named(hash, err)
	}
	reply, err := result.AsStrSlice()
	if err != nil || len(reply) == 0 {
		return time.Time{}, nil, named(s.link.name, errOddReply)
	}
	micros, err := strconv.ParseInt(reply[0], 10, 64)
	return time.UnixMicro(micros), reply[1:], err
}

func (s *shared) Delete(ctx context.Context, table, key string) error {
	shard, name := locate(key)
	_, err := s.link.do(ctx, func(ctx context.Context, client valkey.Client) valkey.ValkeyResult {
		return client.Do(ctx, client.B().Hdel().Key(s.hash(table, shard)).Field(name).Build())
	})
	return err
}

func (s *shared) Each(ctx context.Context, table string, visit func([]byte, time.Time) error) error {
	var failures []error
	for index := range shards {
		hash := s.hash(table, shardName(index))
		now, pairs, err := s.fetch(ctx, s.list, hash)
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
		for ; len(pairs) >= 2; pairs = pairs[2:] {
			if err := visit([]byte(pairs[1]), now); err != nil {
				failures = append(failures, named(hash+" "+pairs[0], err))
			}
		}
	}
	return errors.Join(failures...)
}

func (s *shared) Health(ctx context.Context) (Health, error) {
	times, err := s.link.evalInts(ctx, s.health, 2, []string{s.prefix + "founded"})
	if err != nil {
		return Health{}, err
	}
	return Health{Founded: time.UnixMicro(times[0]), Now: time.UnixMicro(times[1])}, nil
}

func (s *shared) Close() error {
	s.link.stop()
	return nil
}
