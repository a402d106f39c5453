-- The fast path for the usual schedule: new keys, and jobs that are all due now or all later, in a
-- queue with plenty of room and no renamed kind. Go sends it no options, no urgent job, and
-- no key twice.
--
-- It checks no types. It reads the hash of jobs first and writes that hash last, so a failure
-- stores no job.
local clock, due_time, pack_time, reader = require('clock'), require('due_time'), require('pack_time'), require('reader')
local call, sub, now = redis.call, string.sub, clock.now
local tickets, whens, bodies = ARG.tickets, ARG.whens, ARG.bodies
local n, jobs = #tickets, KEY.jobs

-- These copies have the right length, which saves growing them.
local ids, records, members = {unpack(ARGV, 1, n)}, {unpack(ARGV, 1, 2 * n)}, {unpack(ARGV, 1, 2 * n)}
local soonest, latest, when, score, packed = math.huge, 0, nil, nil, nil
for i = 1, n do
  if whens[i] ~= when then
    when = whens[i]
    local due = due_time(when)
    score, packed = string.format('%d', due), pack_time(due)
    if due < soonest then soonest = due end
    if due > latest then latest = due end
  end
  local ticket = tickets[i]
  local id = sub(ticket, TICKET.id)
  ids[i], records[2 * i - 1], records[2 * i] = id, id, FORMAT.plain_byte .. sub(ticket, 1, TICKET.lane) .. packed .. bodies[i]
  members[2 * i - 1], members[2 * i] = score, ticket
end

local meta = call('HMGET', KEY.meta, META.any_taken, META.outcomes, META.any_renamed, META.capacity)
local fits = not meta[4] or call('HLEN', jobs) + n <= meta[4] + 0
local usual, old_records = (soonest > now or latest <= now) and fits and not (meta[1] or meta[3]), reader.records(ids)
for i = 1, n do usual = usual and old_records[i] == false end
reader.reset()

if usual then
  local scheduled = KEY.scheduled
  local earliest = soonest < now + LIMIT.wake_mover_within and (call('ZRANGE', scheduled, '0', '0', 'WITHSCORES')[2] or math.huge) + 0
  call('SADD', KEY.kinds, unpack(ARG.kinds))
  if latest <= now and earliest > now then
    call('LPUSH', KEY.ready, unpack(tickets))
  else
    call('ZADD', scheduled, unpack(members))
    if earliest and soonest < earliest then require('notify')('movers') end
  end
  call('HSET', jobs, unpack(records))
  return REPLY{now = now, micros = clock.micros, outcomes = meta[2], count = n, existing = false}
end
