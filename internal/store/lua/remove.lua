-- Deletes all of a queue's keys, unless it has a job, a recurring job or a pool.
local guard = require('guard')
local call = redis.call

guard.check_types()
guard.check_cron_types()
local jobs, crons, pools = call('HLEN', KEY.jobs), call('ZCARD', KEY.ticks), call('HLEN', KEY.pools)
local had_keys = jobs + crons + pools == 0 and call('UNLINK', unpack(ALL.keys)) > 0
return REPLY{jobs = jobs, crons = crons, pools = pools, had_keys = had_keys}
