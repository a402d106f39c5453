-- Changes one of a queue's limits.
--
-- ARGV   durable (see replicas.go), the field of meta, its value or "" to remove it.
--        The value of "paused until" is a time as place.lua reads it. It never
--        shortens a pause, so a handler cannot undo an operator's.
--include queue place
local field, value = ARGV[2], ARGV[3]
begin()
if ARGV[1] == '1' then call('HINCRBY', meta, 'durable writes', 1) end

local old = call('HGET', meta, field) or ''
if field == 'paused until' and value ~= '' then
  call('HSET', meta, field, digits(math.max(due_of(value), tonumber(old) or 0)))
elseif value ~= old then
  if value == '' then call('HDEL', meta, field) else call('HSET', meta, field, value) end
  if field == 'rate' and value == '' then call('HDEL', meta, 'tokens') end
  call('HDEL', meta, 'token waiter')
  nudge('pools')
end
return {}
