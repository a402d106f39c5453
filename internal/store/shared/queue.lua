-- The keys of one queue, and the clock.
--
-- Every script declares one key, <namespace>:{<queue>}:void, which never exists,
-- and derives the others from it. While its slot migrates, Redis Cluster turns
-- away a call whose key is missing, so no script ever sees half a queue.
local call, sub, byte, char, floor = redis.call, string.sub, string.byte, string.char, math.floor

local prefix = sub(KEYS[1], 1, -5)
local jobs = prefix .. 'jobs'           -- hash: id -> record
local payloads = prefix .. 'payloads'   -- hash: id -> payload too large for its record
local kinds = prefix .. 'kinds'         -- set: the kinds seen since the queue was last empty
local scheduled = prefix .. 'scheduled' -- zset: tickets by due time
local ready = prefix .. 'ready'         -- list: tickets, the next on the right
local scheduled_urgent = scheduled .. ':urgent' -- the same two for the urgent lane
local ready_urgent = ready .. ':urgent'
local suspects = prefix .. 'suspects'   -- list: ready tickets of jobs that crashed twice or more
local inbox = prefix .. 'processing'    -- list: what BRPOPLPUSH took and no claim has yet
local running = prefix .. 'running'     -- hash: id of a claimed job -> "<pool> <start>"
local detached = prefix .. 'detached'   -- hash: claimed ticket whose job was cancelled or replaced -> the same
local dead = prefix .. 'dead'           -- zset: tickets by time of death
local pools = prefix .. 'pools'         -- hash: pool -> "<number of lists> <lease in ms> <profile>"
local leases = prefix .. 'leases'       -- zset: pools by end of lease
local ticks = prefix .. 'ticks'         -- zset: recurring jobs by next tick
local history = prefix .. 'history'     -- stream: packed outcomes
local meta = prefix .. 'meta'           -- hash: settings and counters

local URGENT = 33 -- '!', as the 13th byte of a ticket

local time = call('TIME')
local now, micros = time[1] * 1000 + floor(time[2] / 1000), time[2] % 1000

local function expect(key, want)
  local have = call('TYPE', key).ok
  if have ~= want and have ~= 'none' then
    error('WRONGTYPE ' .. key .. ' is a ' .. have .. ', not a ' .. want .. ': rename or delete that key', 0)
  end
end

-- Redis does not roll a failed script back, so types are checked before the first write.
local function check_types()
  for _, key in ipairs({jobs, running, pools, meta}) do expect(key, 'hash') end
  for _, key in ipairs({scheduled, dead, leases}) do expect(key, 'zset') end
  expect(ready, 'list')
  expect(kinds, 'set')
  expect(history, 'stream')
  if call('EXISTS', payloads, detached, scheduled_urgent, ready_urgent, suspects, inbox) == 0 then return end -- as is usual
  for _, key in ipairs({payloads, detached}) do expect(key, 'hash') end
  for _, key in ipairs({ready_urgent, suspects, inbox}) do expect(key, 'list') end
  expect(scheduled_urgent, 'zset')
end

-- A full Redis lets a script run to its end if its first write needs no memory.
-- That is how a backlog drains when nothing more can be scheduled.
local function begin()
  check_types()
  call('DEL', KEYS[1])
end

-- Tells the 'movers' or the 'pools' to look at this queue. They also poll, so a
-- user who may not publish only loses time.
local function nudge(whom, suffix)
  local namespace, queue = string.match(prefix, '^([^{]*){(.*)}:$')
  redis.pcall('PUBLISH', namespace .. whom, queue .. (suffix or ''))
end

-- Idle pools wait on ready alone. An empty ticket there wakes them for urgent jobs,
-- and stays until those are claimed, since claims take from ready last.
local function ring()
  if call('LLEN', ready) == 0 then call('LPUSH', ready, '') end
end

local function digits(n) return string.format('%d', n) end
