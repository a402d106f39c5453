-- Moves due jobs, urgent ones first: scheduled -> ready. It reads no record.
local clock, digits, first_due, guard = require('clock'), require('digits'), require('first_due'), require('guard')
local lanes, make_ready, time_until = require('lanes'), require('make_ready'), require('time_until')
local call = redis.call

guard.expect(KEY.ready, 'list')
local moved, next_due = 0, nil
for _, lane in ipairs(lanes.in_order) do
  local tickets = call('ZRANGEBYSCORE', lane.scheduled, '-inf', digits(clock.now), 'LIMIT', '0', LIMIT.move - moved)
  if #tickets > 0 then
    guard.expect(lane.ready, 'list')
    call('ZREMRANGEBYRANK', lane.scheduled, '0', #tickets - 1) -- first, because a full Redis allows it
    make_ready(lane.ready, tickets, 'back')
    moved = moved + #tickets
  end
  local due = first_due(lane.scheduled)
  if due and due < (next_due or math.huge) then next_due = due end
end
return REPLY{moved = moved, next_job = time_until(next_due), next_tick = time_until(first_due(KEY.ticks))}
