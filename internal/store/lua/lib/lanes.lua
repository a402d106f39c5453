-- A lane is a sorted set of tickets that wait for their time, and the list that they go to then.
local call = redis.call
local plain = {scheduled = KEY.scheduled, ready = KEY.ready}
local urgent = {scheduled = KEY.scheduled_urgent, ready = KEY.ready_urgent}

local lanes = {
  plain = plain,
  urgent = urgent,
  in_order = {urgent, plain},
  of = function(ticket) return string.byte(ticket, TICKET.lane) == LANE.urgent and urgent or plain end,
}

-- Idle pools block only on the plain ready list. An empty ticket in that list wakes them for urgent
-- jobs and for groups. It stays until those jobs are claimed, since a claim reads the plain list
-- last.
function lanes.wake_idle_pools()
  if redis.call('LLEN', KEY.ready) == 0 then redis.call('LPUSH', KEY.ready, '') end
end

-- Pushes tickets, if there are any, onto the 'back' or the 'front' of a ready list. enter.lua does
-- this after its other writes to a job, and a move needs only this part of enter.lua.
function lanes.make_ready(list, tickets, side)
  if not tickets or #tickets == 0 then return end
  call(side == 'front' and 'RPUSH' or 'LPUSH', list, unpack(tickets))
  if list == KEY.ready_urgent then lanes.wake_idle_pools() end
end

-- Returns how many jobs are ready, and how many tickets the ready lists have. A job is ready if it
-- is in no other state. Also returns how many more are ready than lists and lines can hold. Any
-- such job is stranded.
function lanes.count_ready()
  local ready, tickets = call('HLEN', KEY.jobs), 0
  if ready == 0 then return 0, 0, 0 end
  ready = ready - call('ZCARD', KEY.scheduled) - call('ZCARD', KEY.scheduled_urgent) - call('HLEN', KEY.running) - call('ZCARD', KEY.dead)
  for _, list in ipairs({KEY.ready, KEY.ready_urgent, KEY.suspects, KEY.processing}) do tickets = tickets + call('LLEN', list) end
  return ready, tickets, ready > tickets and math.max(ready - tickets - call('ZCARD', KEY.group_lines), 0) or 0
end

return lanes
