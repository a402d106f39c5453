-- Reads recurring jobs, up to about a megabyte of them.
local clock, digits, guard = require('clock'), require('digits'), require('guard')
local call = redis.call

guard.check_cron_types()
local names = ARG.due and call('ZRANGEBYSCORE', KEY.ticks, '-inf', digits(clock.now), 'LIMIT', ARG.skip, 100) or ARG.names

local crons, size = {}, 0
for i, name in ipairs(names) do
  local definition = call('HGET', KEY.crons, name)
  crons[i] = ROW.cron{name = name, definition = definition, tick = call('ZSCORE', KEY.ticks, name)}
  size = size + #(definition or '')
  if size > LIMIT.batch_bytes then break end
end
return REPLY{now = clock.now, crons = crons}
