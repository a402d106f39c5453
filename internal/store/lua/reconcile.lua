-- Reads the tickets in some of a pool's lists, so that the pool can compare them with the jobs that
-- it runs.
local clock, next_due = require('clock'), require('next_due')
local call = redis.call

local held, list, seen = {}, ARG.first_list, 0
while list < ARG.lists and seen < 700 do
  local tickets = call('LRANGE', KEY.processing .. ':' .. ARG.pool .. ':' .. list, '0', '-1')
  seen = seen + #tickets + 1
  local owners = #tickets > 0 and call('HMGET', KEY.detached, unpack(tickets))
  for i, ticket in ipairs(tickets) do
    table.insert(held, ROW.claimed{ticket = ticket, list = list, interrupt = string.sub(owners[i] or '', 1, 1) == OWNER.interrupt})
  end
  list = list + 1
end

local overdue = 0
for _, key in ipairs({KEY.scheduled, KEY.scheduled_urgent, KEY.ticks}) do
  overdue = math.max(overdue, clock.now - (next_due.first(key) or clock.now))
end
return REPLY{next_list = list, overdue = overdue, held = held}
