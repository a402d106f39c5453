-- Advances a recurring job by a tick and creates the tick's job: absent -> scheduled or ready.
--
-- Of two movers, or a call and its repeat, only the first finds the tick as it was read.
local clock, digits, enter, guard = require('clock'), require('digits'), require('enter'), require('guard')
local locate, records = require('locate'), require('records')
local call, name = redis.call, ARG.name

guard.check_cron_types()
guard.check_types()

local definition = call('HGET', KEY.crons, name)
if not definition then call('ZREM', KEY.ticks, name) end
if definition ~= ARG.definition or tonumber(call('ZSCORE', KEY.ticks, name) or -1) ~= ARG.tick or ARG.due > clock.now then
  return REPLY{advanced = false, skipped = false}
end

local function is_unfinished(id)
  local record = id and call('HGET', KEY.jobs, id)
  return record and locate(id, record).state ~= STATE.dead
end

local id = records.id_of(ARG.ticket)
local skip = ARG.skip or call('HEXISTS', KEY.jobs, id) == 1 or ARG.skip_overlap and is_unfinished(call('HGET', KEY.fired, name))

-- The first write needs memory, so on a full Redis the tick waits.
call('ZADD', KEY.ticks, digits(ARG.next_tick), name)
if skip then return REPLY{advanced = true, skipped = true} end

call('SADD', KEY.kinds, ARG.kind)
call('HSET', KEY.fired, name, id)
enter({{id = id, record = records.new(ARG.ticket, ARG.due, ARG.body), payload = ARG.payload ~= '' and ARG.payload or nil, to = 'line', at = ARG.due}})
return REPLY{advanced = true, skipped = false}
