-- Counts a queue. If there are too many stale tickets or pools to find the oldest job in one call,
-- the reply has next_ticket or next_pool, and the caller asks again from there.
local clock, digits, guard, lanes = require('clock'), require('digits'), require('guard'), require('lanes')
local lines, next_due, processing, reader = require('lines'), require('next_due'), require('processing'), require('reader')
local records = require('records')
local call, now = redis.call, clock.now

guard.check_types()

-- Returns the earlier of two times, each of which may be nil or false.
local function earlier(a, b) return a and b and math.min(a, b) or a or b or false end

local next_ticket, next_pool, any_not_ready = false, 0, false

-- Returns the due time of the next live job in a ready list, or false.
local function next_ready_due(list)
  local last = call('LLEN', list) - 1 - ARG.skip_tickets
  if last < 0 then return false end
  local first = math.max(last - ARG.tickets + 1, 0)
  local tickets = call('LRANGE', list, first, last)
  for i = #tickets, 1, -1 do
    local record = reader.record(records.id_of(tickets[i]))
    if records.is_live(tickets[i], record) then return math.max(records.due(record), 1) end -- 0 would be none
    if i == 1 and first > 0 or i > 1 and reader.is_full() then
      next_ticket = earlier(next_ticket, ARG.skip_tickets + #tickets - i + 1)
      break
    end
  end
  return false
end

-- Returns the earliest due time among the next jobs of the first groups that wait for a worker. A
-- group that is held is not late.
local function next_in_groups()
  local entries, due = {}, false
  for _, key in ipairs({KEY.group_turns, KEY.group_suspects}) do
    for _, group in ipairs(call('ZRANGE', key, '0', LIMIT.late_groups - 1)) do
      entries[#entries + 1] = lines.first(group, '1')[1]
    end
  end
  for _, job in ipairs(lines.read(entries)) do due = earlier(due, job.state == STATE.ready and records.due(job.record)) end
  return due
end

-- Returns when the longest run under way started. The oldest job of a pool's list is its last.
-- This also sets any_not_ready, if a pool is not ready.
local function oldest_start()
  local oldest, budget = false, LIMIT.batch
  for i, pool in ipairs(call('ZRANGE', KEY.leases, ARG.skip_pools, ARG.skip_pools + LIMIT.batch)) do
    if budget <= 0 then
      next_pool = ARG.skip_pools + i - 1
      break
    end
    budget = budget - 1
    local entry = call('HGET', KEY.pools, pool)
    any_not_ready = any_not_ready or string.find(entry or '', TEXT.not_ready, 1, true) ~= nil
    for _, list in ipairs(processing.lists(pool, entry)) do
      budget = budget - 1
      local ticket = call('LINDEX', list, -1)
      local owner = ticket and (call('HGET', KEY.detached, ticket) or call('HGET', KEY.running, records.id_of(ticket)))
      if owner then oldest = earlier(oldest, tonumber(string.match(owner, ' (%d+)'))) end
    end
  end
  return oldest
end

local function due_within(ms)
  local n = 0
  for _, lane in ipairs(lanes.in_order) do n = n + call('ZCOUNT', lane.scheduled, '-inf', digits(now + ms)) end
  return n
end

-- Returns the buckets of the last few minutes, as samples.go stores them.
local function recent_samples()
  local fields = {}
  for minute = math.floor(now / 60000) - LIMIT.recent_minutes, math.floor(now / 60000) do table.insert(fields, TEXT.hour_samples .. minute % 60) end
  local values = redis.pcall('HMGET', KEY.samples, unpack(fields))
  return not values.err and values
end

local retrying = call('ZCARD', KEY.retrying)
local scheduled, soonest, next_ready = 0, false, earlier(next_ready_due(KEY.suspects), next_ready_due(KEY.processing))
for _, lane in ipairs(lanes.in_order) do
  scheduled = scheduled + call('ZCARD', lane.scheduled)
  soonest = earlier(soonest, next_due.first(lane.scheduled))
  next_ready = earlier(next_ready, next_ready_due(lane.ready))
end
next_ready = earlier(next_ready, next_in_groups())
local live_pools = call('ZCOUNT', KEY.leases, digits(now), '+inf')
local running, dead = call('HLEN', KEY.running), call('ZCARD', KEY.dead)
local ready, started = math.max(call('HLEN', KEY.jobs) - scheduled - running - dead, 0), oldest_start()

return REPLY{
  now = now,
  scheduled = scheduled, ready = ready, processing = running, dead = dead, detached = call('HLEN', KEY.detached),
  suspects = math.min(call('LLEN', KEY.suspects) + call('ZCARD', KEY.group_suspects), ready),
  waiting_groups = call('ZCARD', KEY.group_turns) - (call('ZSCORE', KEY.group_turns, '') and 1 or 0), held_groups = call('ZCARD', KEY.group_held),
  retrying = retrying, dead_in_line = call('ZCOUNT', KEY.dead_spared, LIMIT.never, '+inf'),
  next_due = soonest, next_ready_due = next_ready, next_tick = next_due.first(KEY.ticks) or false, oldest_start = started,
  next_hold_end = next_due.first(KEY.group_held) or false,
  due_in_minute = due_within(60000), due_in_hour = due_within(3600000), due_in_day = due_within(86400000),
  pools = live_pools, expired_pools = call('HLEN', KEY.pools) - live_pools,
  meta = call('HGETALL', KEY.meta),
  recently_dead = dead > 0 and call('ZCOUNT', KEY.dead, digits(now - LIMIT.recent_deaths), '+inf'),
  recent_samples = recent_samples(), any_not_ready = any_not_ready,
  next_ticket = ready > 0 and next_ticket, next_pool = next_pool,
}
