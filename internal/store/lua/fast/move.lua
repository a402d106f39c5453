-- The fast path for the usual move: no urgent job is scheduled, no job has a group, and something
-- is due.
--
-- The push comes before the removal. If ready has the wrong type or Redis is full, it fails with
-- nothing changed.
local clock, next_due = require('clock'), require('next_due')
local call, scheduled = redis.call, KEY.scheduled

local plain_only = call('EXISTS', KEY.scheduled_urgent, KEY.group_lines, KEY.group_held, KEY.tag_due, KEY.ticks) == 0
if plain_only or call('EXISTS', KEY.scheduled_urgent, KEY.group_lines, KEY.group_held, KEY.tag_due) == 0 then
  local tickets = call('ZRANGEBYSCORE', scheduled, '-inf', string.format('%d', clock.now), 'LIMIT', '0', LIMIT.move_text)
  if #tickets > 0 and type(redis.pcall('LPUSH', KEY.ready, unpack(tickets))) == 'number' then
    call('ZREMRANGEBYRANK', scheduled, '0', string.format('%d', #tickets - 1))
    local next_tick = plain_only and -1 or next_due.micros_until(next_due.first(KEY.ticks))
    return REPLY{moved = #tickets, next_job = next_due.micros_until(next_due.first(scheduled)), next_tick = next_tick, tags_due = false}
  end
end
