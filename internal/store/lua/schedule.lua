-- A client's call to store jobs.
local clock, guard, ledger, schedule_jobs = require('clock'), require('guard'), require('ledger'), require('schedule_jobs')

local options = {}
for _, option in ipairs(ARG.options) do options[option.job + 1] = option end

guard.check_types()
-- The first write needs memory, so a full Redis refuses the whole script.
redis.call('SADD', KEY.kinds, unpack(ARG.kinds))

local outcomes = redis.call('HGET', KEY.meta, META.outcomes)
local existing, count = schedule_jobs(ARG.tickets, ARG.whens, ARG.bodies, options, ARG.hows)
for i, job in ipairs(existing) do
  existing[i] = ROW.existing{job = job.index - 1, status = job.status, due = job.due, origin = job.origin, dead = job.dead or false, noted = job.noted}
end
ledger.flush()
if #existing > 0 then guard.touch() end
return REPLY{now = clock.now, micros = clock.micros, outcomes = outcomes, count = count, existing = existing}
