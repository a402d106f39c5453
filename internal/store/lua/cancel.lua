-- Removes jobs: any state -> gone.
local guard, is_as_listed, leave = require('guard'), require('is_as_listed'), require('leave')
local debounce, notify = require('debounce'), require('notify')
local ledger, locate, touch = require('ledger'), require('locate'), require('touch')

guard.check_types()
guard.allow_when_full()
if ARG.touch then touch() end

local options = {}
for _, option in ipairs(ARG.options) do options[option.job + 1] = option end

-- Returns whether the run that a job follows is still under way.
local function reach_run_before(job)
  local ticket = debounce.run_before(job.record, job.id)
  local owner = ticket and redis.call('HGET', KEY.detached, ticket)
  if owner and job.interrupt then
    redis.call('HSET', KEY.detached, ticket, OWNER.interrupt .. string.sub(owner, 2))
    notify('pools')
  end
  return owner
end

local ids, leaving, gone, was = ARG.ids, {}, {}, {}
for i, record in ipairs(redis.call('HMGET', KEY.jobs, unpack(ids))) do
  local job = record and not gone[ids[i]] and locate(ids[i], record)
  was[i] = false
  if job and is_as_listed(job, options[i]) then
    job.delete, job.interrupt = true, options[i] and options[i].interrupt
    was[i], gone[job.id] = reach_run_before(job) and STATE.processing or job.state, true
    table.insert(leaving, job)
    ledger.note(OUTCOME.cancelled, job.id, record)
  end
end
leave(leaving)
ledger.flush()
return REPLY{was = was}
