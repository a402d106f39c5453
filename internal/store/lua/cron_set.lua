-- Sets or removes a recurring job. If its spec and zone stay the same, it keeps its next tick.
local calls = require('calls')
local digits, guard, notify = require('digits'), require('guard'), require('notify')
local call, name, definition = redis.call, ARG.name, ARG.definition

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_cron_types()
local old = call('HGET', KEY.crons, name)
if ARG.only_if ~= '' and old ~= ARG.only_if then return calls.keep(REPLY{existed = false, tick = false, latest = false, paused = false, changed = false}) end

if definition == '' then
  for _, hash in ipairs({KEY.crons, KEY.fired, KEY.cron_missed, KEY.cron_skipped}) do call('HDEL', hash, name) end
  call('SREM', KEY.cron_paused, name)
  call('ZREM', KEY.ticks, name)
else
  call('HSET', KEY.crons, name, definition)
  local same_times = old and string.match(old, '^[^\n]*') == string.match(definition, '^[^\n]*')
  if not (same_times and call('ZSCORE', KEY.ticks, name)) then
    call('ZADD', KEY.ticks, digits(ARG.first_tick), name)
    notify('movers')
  end
end
return calls.keep(REPLY{
  existed = old ~= false, tick = call('ZSCORE', KEY.ticks, name), latest = call('HGET', KEY.fired, name),
  paused = call('SISMEMBER', KEY.cron_paused, name) == 1, changed = (old or '') ~= definition,
})
