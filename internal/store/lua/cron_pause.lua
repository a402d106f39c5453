-- Pauses or resumes a recurring job. The pause is apart from its definition, so that an application
-- which sets its recurring jobs at each start does not end it.
local guard = require('guard')

guard.check_cron_types()
guard.allow_when_full()
local found = redis.call('HEXISTS', KEY.crons, ARG.name) == 1
if found then redis.call(ARG.paused and 'SADD' or 'SREM', KEY.cron_paused, ARG.name) end
guard.touch()
return REPLY{found = found}
