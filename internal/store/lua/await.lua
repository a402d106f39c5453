-- Reports what has become of the job with an id and an origin. If the job is still pending, this
-- registers a waiter, so that the job's end will be stored and published.
local clock, describe, digits, guard = require('clock'), require('describe'), require('digits'), require('guard')
local locate, records = require('locate'), require('records')
local call, id, origin = redis.call, ARG.id, ARG.origin

local record = call('HGET', KEY.jobs, id)
if not (record and records.origin(record) == origin) then
  return REPLY{pending = false, dead = false, outcome = call('GET', KEY.prefix .. TEXT.result_key .. origin .. id)}
end
if locate(id, record).state == STATE.dead then return REPLY{pending = false, dead = describe(id, record), outcome = false} end

guard.allow_when_full()
call('ZADD', KEY.awaited, digits(clock.now + LIMIT.await_lasts), origin .. id)
return REPLY{pending = true, dead = false, outcome = false}
