-- Counts a queue.
local clock, digits, first_due, guard = require('clock'), require('digits'), require('first_due'), require('guard')
local lanes, processing, records = require('lanes'), require('processing'), require('records')
local call, now = redis.call, clock.now

guard.check_types()

-- Returns the earlier of two times, each of which may be nil or false.
local function earlier(a, b) return a and b and math.min(a, b) or a or b or false end

local function next_ready_due(list)
  local tickets = call('LRANGE', list, math.max(call('LLEN', list) - 100, 0), -1)
  for i = #tickets, 1, -1 do
    local record = call('HGET', KEY.jobs, records.id_of(tickets[i]))
    if records.is_live(tickets[i], record) then return records.due(record) end
  end
  return false
end

-- The oldest job of a list is its last. Of very many lists only the first are read.
local function oldest_start()
  local oldest, budget = false, 500
  for _, pool in ipairs(call('ZRANGE', KEY.leases, 0, budget - 1)) do
    for _, list in ipairs(processing.lists(pool, call('HGET', KEY.pools, pool))) do
      if budget == 0 then return oldest end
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

local scheduled, next_due, next_ready = 0, false, next_ready_due(KEY.suspects)
for _, lane in ipairs(lanes.in_order) do
  scheduled = scheduled + call('ZCARD', lane.scheduled)
  next_due = earlier(next_due, first_due(lane.scheduled))
  next_ready = earlier(next_ready, next_ready_due(lane.ready))
end
local running, dead = call('HLEN', KEY.running), call('ZCARD', KEY.dead)

return REPLY{
  now = now,
  scheduled = scheduled, ready = math.max(call('HLEN', KEY.jobs) - scheduled - running - dead, 0), processing = running, dead = dead,
  next_due = next_due, next_ready_due = next_ready, next_tick = first_due(KEY.ticks) or false, oldest_start = oldest_start(),
  due_in_minute = due_within(60000), due_in_hour = due_within(3600000), due_in_day = due_within(86400000),
  pools = call('ZCOUNT', KEY.leases, digits(now), '+inf'),
  meta = call('HGETALL', KEY.meta),
}
