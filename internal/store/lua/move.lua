-- Moves due jobs, urgent ones first: scheduled -> ready. It also ends the holds of groups whose time has come.
-- It reads records only where the queue has groups.
local clock, digits, first_due, guard = require('clock'), require('digits'), require('first_due'), require('guard')
local lanes, make_ready, time_until = require('lanes'), require('make_ready'), require('time_until')
local join, reader, turns = require('join'), require('reader'), require('turns')
local call = redis.call

local any_groups = call('EXISTS', KEY.group_lines, KEY.group_held) > 0
if any_groups then
  guard.check_types()
  guard.allow_when_full()
  turns.end_due_holds()
end
guard.expect(KEY.ready, 'list')

local moved, next_due = 0, any_groups and first_due(KEY.group_held) or nil
for _, lane in ipairs(lanes.in_order) do
  local tickets = call('ZRANGEBYSCORE', lane.scheduled, '-inf', digits(clock.now), 'LIMIT', '0', LIMIT.move - moved)
  if #tickets > 0 then
    guard.expect(lane.ready, 'list')
    local ids, stored = {}, nil
    if any_groups then
      for i, ticket in ipairs(tickets) do ids[i] = string.sub(ticket, TICKET.id) end
      stored = reader.records(ids)
      tickets = {unpack(tickets, 1, #stored)}
    end
    call('ZREMRANGEBYRANK', lane.scheduled, '0', #tickets - 1) -- first, because a full Redis allows it
    make_ready(lane.ready, stored and join(tickets, ids, stored) or tickets, 'back')
    moved = moved + #tickets
  end
  local due = first_due(lane.scheduled)
  if due and due < (next_due or math.huge) then next_due = due end
end
local tags_due = time_until(first_due(KEY.tag_due)) == 0
return REPLY{moved = moved, next_job = time_until(next_due), next_tick = time_until(first_due(KEY.ticks)), tags_due = tags_due}
