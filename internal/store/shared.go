package store

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/osproxy/osproxy/internal/backoff"
	"github.com/osproxy/osproxy/internal/config"
)

// clockKey is KEYS[1] of every script that starts with luaNow.
const clockKey = "clock"

// luaNow reads the server's clock, in microseconds. Some managed servers refuse
// TIME in scripts: there, the time is a key's fixed expiry less its time to live.
const luaNow = `
local clock, now = redis.pcall('TIME')
if clock.err then
  local expiry = '4000000000000'
  if redis.call('PTTL', KEYS[1]) < 0 then redis.call('SET', KEYS[1], '', 'PXAT', expiry) end
  now = (expiry - redis.call('PTTL', KEYS[1])) * 1000
else
  now = clock[1] * 1e6 + clock[2]
end
`

// readScript returns the time, and the record if there is one.
var readScript = valkey.NewLuaScript(luaNow + `
return {string.format('%.0f', now), redis.call('HGET', KEYS[2], ARGV[1]) or nil}`)

// swapScript writes a record, or deletes it for an empty value, if it still is as it was read.
var swapScript = valkey.NewLuaScript(`
local name, old, new, capacity = unpack(ARGV)
local current = redis.call('HGET', KEYS[1], name)
if (current or '') ~= old then return 'conflict' end
if not current and redis.call('HLEN', KEYS[1]) >= tonumber(capacity) then return 'full' end
if new == '' then redis.call('HDEL', KEYS[1], name) else redis.call('HSET', KEYS[1], name, new) end
return 'written'`)

var deleteScript = valkey.NewLuaScript(`return redis.call('HDEL', KEYS[1], ARGV[1])`)

// listScript returns the time, then a shard's names and records in turn.
var listScript = valkey.NewLuaScript(luaNow + `
local reply = redis.call('HGETALL', KEYS[2])
table.insert(reply, 1, string.format('%.0f', now))
return reply`)

//go:embed health.lua
var luaHealth string

var healthScript = valkey.NewLuaScript(luaNow + luaHealth)

// shared keeps each shard in a hash on Valkey or Redis. All records have one
// hash tag, so on a Cluster they live and die with the key that Health watches.
type shared struct {
	server        *server
	buckets       *buckets
	prefix        string
	capacity      int // records in a shard
	dialsAtHealth atomic.Int64
}

func openShared(cfg *config.Config) (Store, error) {
	server, err := newServer(cfg)
	if err != nil {
		return nil, err
	}
	return newShared(server, cfg.Upstream.AuthURL), nil
}

func newShared(server *server, cloud string) *shared {
	prefix := "osproxy:v" + strconv.Itoa(formatVersion) + ":" + cloudName(cloud)
	return &shared{
		server:   server,
		buckets:  newBuckets(server, prefix+":{buckets}:"),
		prefix:   prefix + ":{records}:",
		capacity: shardRecords,
	}
}

func (s *shared) hash(table, shard string) string { return s.prefix + table + ":" + shard }

func (s *shared) Update(ctx context.Context, table, key string, change Change) error {
	shard, name := locate(key)
	hash := s.hash(table, shard)
	// Writers that collided spread out, or each round would again have one winner.
	spread := backoff.Exponential{First: time.Millisecond, Max: 32 * time.Millisecond}
	for conflicts := 0; ; conflicts++ {
		if done, err := s.try(ctx, hash, name, change); done || err != nil {
			return named(hash+" "+name, err)
		}
		time.Sleep(spread.Jittered(conflicts))
	}
}

// try is not done if another writer got in between its read and its write.
func (s *shared) try(ctx context.Context, hash, name string, change Change) (done bool, err error) {
	now, found, err := s.fetch(ctx, readScript, hash, name)
	if err != nil {
		return false, err
	}
	var old []byte
	if len(found) > 0 {
		old = []byte(found[0])
	}
	next, err := successor(change, old, now)
	if next == nil {
		return true, err
	}
	return s.replace(ctx, hash, name, string(old), string(next))
}

func (s *shared) replace(ctx context.Context, hash, name, old, next string) (done bool, err error) {
	outcome, err := s.server.eval(ctx, swapScript, []string{hash}, name, old, next, strconv.Itoa(s.capacity)).ToString()
	if outcome == "full" {
		err = ErrFull
	}
	return outcome == "written", err
}

// fetch runs a script whose reply starts with the time.
func (s *shared) fetch(ctx context.Context, script *valkey.Lua, hash string, args ...string) (time.Time, []string, error) {
	reply, err := s.server.eval(ctx, script, []string{s.prefix + clockKey, hash}, args...).AsStrSlice()
	if err != nil || len(reply) == 0 {
		return time.Time{}, nil, cmp.Or(err, errOddReply)
	}
	micros, err := strconv.ParseInt(reply[0], 10, 64)
	return time.UnixMicro(micros), reply[1:], err
}

func (s *shared) Delete(ctx context.Context, table, key string) error {
	shard, name := locate(key)
	return s.server.eval(ctx, deleteScript, []string{s.hash(table, shard)}, name).Error()
}

func (s *shared) Scan(ctx context.Context, table string, visit Visit) (dropped int, err error) {
	var failures []error
	for index := range shards {
		hash := s.hash(table, shardName(index))
		now, pairs, err := s.fetch(ctx, listScript, hash)
		if err != nil {
			return dropped, errors.Join(append(failures, named(hash, err))...)
		}
		for ; len(pairs) >= 2; pairs = pairs[2:] {
			name, value := pairs[0], pairs[1]
			drop, err := visit([]byte(value), now)
			if drop && err == nil {
				drop, err = s.replace(ctx, hash, name, value, "")
			}
			if err != nil {
				failures = append(failures, named(hash+" "+name, err))
			} else if drop {
				dropped++
			}
		}
	}
	return dropped, errors.Join(failures...)
}

func (s *shared) Health(ctx context.Context) (Health, error) { return s.checkHealth(ctx, false) }

func (s *shared) checkHealth(ctx context.Context, refound bool) (Health, error) {
	reply, err := s.server.eval(ctx, healthScript, []string{s.prefix + clockKey, s.prefix + "founded"}, strconv.FormatBool(refound)).AsIntSlice()
	if err != nil || len(reply) != 4 {
		return Health{}, cmp.Or(err, errOddReply)
	}
	health := Health{Founded: time.UnixMicro(reply[0]), Now: time.UnixMicro(reply[1])}
	namesProcess, evicts := reply[2] == 1, reply[3] == 1
	if evicts {
		health.Warning = "the server evicts records when it is full, which can lock accounts: set maxmemory-policy to noeviction"
	}
	if namesProcess {
		return health, nil
	}
	// With no name for the server's process, any new connection may lead to another one.
	dials := s.server.dials.Load()
	if before := s.dialsAtHealth.Swap(dials); before != 0 && before != dials && !refound {
		return s.checkHealth(ctx, true)
	}
	health.Warning = "the server refuses INFO in scripts, so a failover that keeps connections open goes unnoticed: allow INFO if you can"
	return health, nil
}

func (s *shared) Buckets() Buckets { return s.buckets }

func (s *shared) Of(cloud string) Store { return newShared(s.server, cloud) }

func (s *shared) Close() error {
	s.server.close()
	return nil
}
