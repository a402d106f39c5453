-- Counts a queue.
--
-- Reply  now; scheduled, ready, processing and dead jobs; the due times of the earliest scheduled and
--        the next ready job, and the next tick (0: none); the start of the oldest running job; how many
--        fall due within a minute, an hour and a day; pools with a lease; the fields and values of meta
--include queue record processing
check_types()

local function next_ready_due(list)
  local tickets = call('LRANGE', list, math.max(call('LLEN', list) - 100, 0), -1)
  for i = #tickets, 1, -1 do
    local record = call('HGET', jobs, id_of(tickets[i]))
    if is_live(tickets[i], record) then return unpack_time(record, 15) end
  end
  return 0
end

local function earlier(a, b) return (a == 0 or (b ~= 0 and b < a)) and b or a end

-- The oldest job of a list is its last. Of very many lists only the first are read.
local function oldest_start()
  local oldest, budget = 0, 500
  for _, pool in ipairs(call('ZRANGE', leases, 0, 499)) do
    for n = 0, math.min(count_lists(call('HGET', pools, pool)), budget) - 1 do
      budget = budget - 1
      local ticket = call('LINDEX', list_key(pool, n), -1)
      local owner = ticket and (call('HGET', detached, ticket) or call('HGET', running, id_of(ticket)))
      if owner then oldest = earlier(oldest, tonumber(string.match(owner, ' (%d+)'))) end
    end
  end
  return oldest
end

local function due_within(ms)
  return call('ZCOUNT', scheduled, '-inf', digits(now + ms)) + call('ZCOUNT', scheduled_urgent, '-inf', digits(now + ms))
end

local function first(key) return tonumber(redis.pcall('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or 0) end

local n_scheduled = call('ZCARD', scheduled) + call('ZCARD', scheduled_urgent)
local n_running, n_dead = call('HLEN', running), call('ZCARD', dead)
return {
  now,
  n_scheduled, math.max(call('HLEN', jobs) - n_scheduled - n_running - n_dead, 0), n_running, n_dead,
  earlier(first(scheduled), first(scheduled_urgent)),
  earlier(earlier(next_ready_due(ready), next_ready_due(ready_urgent)), next_ready_due(suspects)),
  first(ticks),
  oldest_start(),
  due_within(60000), due_within(3600000), due_within(86400000),
  call('ZCOUNT', leases, digits(now), '+inf'),
  call('HGETALL', meta),
}
