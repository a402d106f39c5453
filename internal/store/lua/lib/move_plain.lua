-- The usual move: no urgent job is scheduled, and no job has a group. Returns how many jobs it has
-- moved and what is upcoming, or nil if it has left the move to move.lua.
--
-- The push comes before the removal. If ready has the wrong type or Redis is full, it fails with
-- nothing changed.
local clock, next_due = require('clock'), require('next_due')

return function()
  local call, scheduled, micros_until = redis.call, KEY.scheduled, next_due.micros_until
  local only_jobs = call('EXISTS', KEY.scheduled_urgent, KEY.group_lines, KEY.group_held, KEY.tag_due, KEY.ticks) == 0
  if not only_jobs and call('EXISTS', KEY.scheduled_urgent, KEY.group_lines, KEY.group_held) > 0 then return nil, nil end
  local tickets = call('ZRANGEBYSCORE', scheduled, '-inf', string.format('%d', clock.now), 'LIMIT', '0', LIMIT.move_text)
  if type(redis.pcall(#tickets > 0 and 'LPUSH' or 'LLEN', KEY.ready, unpack(tickets))) ~= 'number' then return nil, nil end
  if #tickets > 0 then call('ZREMRANGEBYRANK', scheduled, '0', string.format('%d', #tickets - 1)) end
  return #tickets, ROW.upcoming{
    job = micros_until(next_due.after_move(scheduled, #tickets)), tick = only_jobs and -1 or micros_until(next_due.first(KEY.ticks)),
    tags = not only_jobs and micros_until(next_due.first(KEY.tag_due)) == 0,
  }
end
