-- Reads recurring jobs, up to about a megabyte of them.
local clock, digits, guard, next_due = require('clock'), require('digits'), require('guard'), require('next_due')
local call, crons_key, now = redis.call, KEY.crons, digits(clock.now)

guard.check_cron_types()
local names = ARG.due and call('ZRANGEBYSCORE', KEY.ticks, '-inf', now, 'LIMIT', ARG.skip, LIMIT.batch) or ARG.names
local ticks = #names > 0 and call('ZMSCORE', KEY.ticks, unpack(names))

local crons, size = {}, 0
for i, name in ipairs(names) do
  local definition = call('HGET', crons_key, name)
  local function detail(command, key) return not ARG.due and call(command, key, name) end -- firing needs no details
  crons[i] = ROW.cron{
    name = name, definition = definition, tick = ticks[i], latest = detail('HGET', KEY.fired),
    paused = detail('SISMEMBER', KEY.cron_paused) == 1, missed = detail('HGET', KEY.cron_missed), skipped = detail('HGET', KEY.cron_skipped),
  }
  size = size + #(definition or '')
  if size > LIMIT.batch_bytes then break end
end
local next_tick = call('ZRANGEBYSCORE', KEY.ticks, '(' .. now, '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
return REPLY{now = clock.now, crons = crons, next_tick = next_due.micros_until(next_tick and next_tick + 0)}
