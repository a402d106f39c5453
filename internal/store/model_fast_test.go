package store

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/gomodule/redigo/redis"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

// Before the model's queue runs a script with a fast path, two copies of the
// queue run it on the same arguments and the same clock: one with the fast path
// and one without. A difference in their replies or their keys fails the call.

func init() {
	compare(&scheduleScript, "schedule", "schedule")
	compare(&scheduleOneScript, "schedule", "schedule_one")
	compare(&cancelScript, "cancel", "cancel")
	compare(&moveScript, "move", "move")
	compare(&exchangeScript, "exchange", "exchange")
}

// fastRuns counts, for each script, the comparisons in which its fast path answered.
var fastRuns = struct {
	sync.Mutex
	counts map[string]int
}{counts: map[string]int{}}

// modelQueue is the name of the queues that are compared.
const modelQueue = "model"

var testFiles = fstest.MapFS{
	"lib/clock.lua": {Data: []byte(`local time = redis.call('HMGET', KEY.prefix .. 'clock', 's', 'us')
return {now = time[1] * 1000 + math.floor(time[2] / 1000), micros = time[2] % 1000}
`)},
	"fell_through.lua": {Data: []byte("redis.call('HSET', KEY.prefix .. 'clock', 'fell through', 1)\n")},
}

type withTestFiles struct{ fs.FS }

func (w withTestFiles) Open(name string) (fs.File, error) {
	if testFiles[name] != nil {
		return testFiles.Open(name)
	}
	return w.FS.Open(name)
}

type comparison[Args, Reply any] struct {
	script[Args, Reply] // the actual one
	name                string
	fast, general       script[Args, Reply]
}

func compare[Args, Reply any](s *fastScript[Args, Reply], name, fastPath string) {
	stopped := new(*source)
	stopped.Files = withTestFiles{Scripts}
	s.fast = &comparison[Args, Reply]{
		name: fastPath, script: s.fast,
		fast: lua.Load[Args, Reply](stopped, "fast/"+fastPath, "fell_through", name), general: lua.Load[Args, Reply](stopped, name),
	}
}

func (s *comparison[Args, Reply]) Run(c *conn.Conn, key string, args *Args) (reply Reply, err error) {
	exchange, _ := any(args).(*exchangeArgs)
	if strings.Contains(key, "{"+modelQueue) && (exchange == nil || !exchange.Move) { // only the fast path moves
		if err := s.check(c, strings.TrimSuffix(key, voidKey), args); err != nil {
			return reply, err
		}
	}
	return s.script.Run(c, key, args)
}

// Only the general path has a rare part to report, and it must be empty.
var sameReplies = cmp.Options{cmpopts.EquateEmpty(), cmp.Transformer("rare", func(r *rareRow) rareRow {
	if r == nil {
		return rareRow{}
	}
	r.Alone = false
	return *r
})}

func (s *comparison[Args, Reply]) check(c *conn.Conn, prefix string, args *Args) error {
	fast, general := prefix+"fast:", prefix+"general:"
	if _, err := c.Eval(copyScript, prefix+voidKey, redis.Args{prefix, fast, general}.AddFlat(modelKeys())...); err != nil {
		return err
	}
	fastReply, err := s.fast.Run(c, fast+voidKey, args)
	if err != nil {
		return err
	}
	generalReply, err := s.general.Run(c, general+voidKey, args)
	if err != nil {
		return err
	}
	fastKeys, err := takeKeys(c, fast)
	if err != nil {
		return err
	}
	generalKeys, err := takeKeys(c, general)
	if err != nil {
		return err
	}
	if !slices.Contains(fastKeys["clock"], "fell through=1") {
		fastRuns.Lock()
		fastRuns.counts[s.name]++
		fastRuns.Unlock()
	}
	for _, keys := range []map[string][]string{fastKeys, generalKeys} {
		// The fast path leaves the lease as it is, by design.
		maps.DeleteFunc(keys, func(name string, _ []string) bool { return name == "clock" || name == "leases" })
	}
	if diff := cmp.Diff(generalReply, fastReply, sameReplies) + cmp.Diff(generalKeys, fastKeys); diff != "" {
		return fmt.Errorf("the fast path of %s differs (-general +fast) for %+v:\n%s", s.name, *args, diff)
	}
	return nil
}

func modelKeys() []string {
	var names []string
	for _, k := range allKeys {
		names = append(names, k.name)
	}
	for _, pool := range modelPools {
		for list := range listsFor(modelConcurrency) {
			names = append(names, fmt.Sprintf("processing:%s:%d", pool, list))
		}
	}
	return names
}

var (
	// copyScript copies keys to two other prefixes, and gives both the same clock.
	copyScript = conn.NewScript(`
local call, time = redis.call, redis.call('TIME')
for copy = 2, 3 do
  call('HSET', ARGV[copy] .. 'clock', 's', time[1], 'us', time[2])
  for i = 4, #ARGV do
    local from, to = ARGV[1] .. ARGV[i], ARGV[copy] .. ARGV[i]
    local kind = call('TYPE', from).ok
    if kind == 'hash' then call('HSET', to, unpack(call('HGETALL', from))) end
    if kind == 'set' then call('SADD', to, unpack(call('SMEMBERS', from))) end
    if kind == 'list' then call('RPUSH', to, unpack(call('LRANGE', from, 0, -1))) end
    if kind == 'zset' then
      local items = call('ZRANGE', from, 0, -1, 'WITHSCORES')
      for j = 1, #items, 2 do call('ZADD', to, items[j + 1], items[j]) end
    end
  end
end`)  // each copy starts a history of its own

	// takeScript deletes keys, and returns the name, type and items of each.
	takeScript = conn.NewScript(`
local call, reply = redis.call, {}
for i = 2, #ARGV do
  local key = ARGV[1] .. ARGV[i]
  local kind, items = call('TYPE', key).ok, {}
  if kind == 'set' then items = call('SMEMBERS', key) end
  if kind == 'list' then items = call('LRANGE', key, 0, -1) end
  if kind == 'hash' or kind == 'zset' then
    local flat = kind == 'hash' and call('HGETALL', key) or call('ZRANGE', key, 0, -1, 'WITHSCORES')
    for j = 1, #flat, 2 do items[#items + 1] = flat[j] .. '=' .. flat[j + 1] end
  end
  if kind == 'stream' then
    for j, entry in ipairs(call('XRANGE', key, '-', '+')) do items[j] = entry[1] .. ' ' .. table.concat(entry[2], ' ') end
  end
  if call('DEL', key) == 1 then reply[#reply + 1] = {ARGV[i], kind, items} end
end
return reply`)
)

func takeKeys(c *conn.Conn, prefix string) (map[string][]string, error) {
	keys := map[string][]string{}
	r := conn.Read(c.Eval(takeScript, prefix+voidKey, redis.Args{prefix, "clock"}.AddFlat(modelKeys())...))
	for r.More() {
		key := r.Array()
		name, kind := key.Text(), key.Text()
		keys[name] = key.Array().Texts()
		if kind != "list" {
			slices.Sort(keys[name])
		}
	}
	return keys, r.Err()
}
