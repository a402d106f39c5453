-- The fast path for scheduling one job. It is fast/schedule.lua without the tables, which are half
-- of that script's cost.
--
-- It checks no types. If a later write fails, it takes the record out again.
local clock, due_time, pack_time = require('clock'), require('due_time'), require('pack_time')
local call, try, sub, now = redis.call, redis.pcall, string.sub, clock.now
local ticket, due, jobs, scheduled = ONLY.tickets, due_time(ONLY.whens), KEY.jobs, KEY.scheduled
local id = sub(ticket, TICKET.id)

-- The first due time in the sorted set. It is false if the job is so far off that the mover
-- need not be woken.
local earliest = due < now + LIMIT.wake_mover_within and (call('ZRANGE', scheduled, '0', '0', 'WITHSCORES')[2] or math.huge) + 0
local meta = call('HMGET', KEY.meta, META.any_taken, META.outcomes, META.any_renamed, META.capacity)
local is_free = not (meta[1] and call('ZSCORE', KEY.taken, id) or meta[3] or meta[4] and call('HLEN', jobs) >= meta[4] + 0)
if is_free then call('SADD', KEY.kinds, ONLY.kinds) end
if is_free and call('HSETNX', jobs, id, FORMAT.plain_byte .. sub(ticket, 1, TICKET.lane) .. pack_time(due) .. ONLY.bodies) == 1 then
  local placed
  if due <= now and earliest > now then
    placed = try('LPUSH', KEY.ready, ticket)
  else
    placed = try('ZADD', scheduled, string.format('%d', due), ticket)
    if earliest and due < earliest then require('notify')('movers') end
  end
  if type(placed) == 'number' then return REPLY{now = now, micros = clock.micros, outcomes = meta[2], count = 1, existing = false} end
  call('HDEL', jobs, id)
end
