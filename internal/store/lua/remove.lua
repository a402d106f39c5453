-- Deletes a queue's keys, unless it has a job, a recurring job, a pool or a renamed kind. What keeps
-- a job from running twice stays: taken keys, and an outbox's marks. No mover sweeps those any more,
-- so they expire.
local calls, clock, digits, guard = require('calls'), require('clock'), require('digits'), require('guard')
local call = redis.call

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
guard.check_cron_types()
local jobs, crons, pools = call('HLEN', KEY.jobs), call('ZCARD', KEY.ticks), call('HLEN', KEY.pools)
local renames = call('ZCOUNT', KEY.renames, digits(clock.now), '+inf')
if jobs + crons + pools + renames > 0 then
  return calls.keep(REPLY{jobs = jobs, crons = crons, pools = pools, renames = renames, had_keys = false})
end

local had_keys = call('HLEN', KEY.meta) > call('HEXISTS', KEY.meta, META.any_taken)
had_keys = call('UNLINK', unpack(CONTENT.keys)) > 0 or had_keys
call('UNLINK', KEY.meta)
call('PEXPIRE', KEY.forwarded, LIMIT.keep_marks)
local last_taken = call('ZRANGE', KEY.taken, '-1', '-1', 'WITHSCORES')[2]
if last_taken then
  call('HSET', KEY.meta, META.any_taken, '1')
  call('PEXPIREAT', KEY.taken, digits(last_taken + 0))
end
return calls.keep(REPLY{jobs = 0, crons = 0, pools = 0, renames = 0, had_keys = had_keys})
