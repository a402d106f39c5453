-- Changes one of a queue's limits.
local digits, due_time, guard, notify, touch = require('digits'), require('due_time'), require('guard'), require('notify'), require('touch')
local call, meta, field, value = redis.call, KEY.meta, ARG.field, ARG.value

guard.check_types()
guard.allow_when_full()
if ARG.touch then touch() end

local old = call('HGET', meta, field) or ''
if field == META.paused_until and value ~= '' then
  -- A pause is never shortened, so a handler cannot undo an operator's.
  call('HSET', meta, field, digits(math.max(due_time(value), tonumber(old) or 0)))
elseif value ~= old then
  if value == '' then call('HDEL', meta, field) else call('HSET', meta, field, value) end
  if field == META.rate and value == '' then call('HDEL', meta, META.tokens) end
  call('HDEL', meta, META.token_waiter)
  notify('pools')
end
return REPLY{}
