-- Removes jobs: any state -> gone. Takes their ids, and by index the options of those that have
-- any, and who cancels each if that is known. Returns the state that each was in, or false. It stops
-- when the script's read budget is spent, so there may be fewer states than ids.
local debounce, leave, ledger, locate = require('debounce'), require('leave'), require('ledger'), require('locate')
local notify, reader, records = require('notify'), require('reader'), require('records')

-- Returns whether the run that a debounced job follows is still under way, and interrupts that run
-- if the cancel asks for it.
local function check_run_before(job)
  local ticket = debounce.run_before(job.record, job.id)
  local owner = ticket and redis.call('HGET', KEY.detached, ticket)
  if owner and job.interrupt then
    redis.call('HSET', KEY.detached, ticket, OWNER.interrupt .. string.sub(owner, 2))
    notify('pools')
  end
  return owner
end

return function(ids, options, actors)
  local leaving, gone, was = {}, {}, {}
  if #ids > 0 and redis.call('EXISTS', KEY.reserved) == 1 then redis.call('HDEL', KEY.reserved, unpack(ids)) end -- see move_in.lua
  for i, record in ipairs(reader.records(ids)) do
    local job = record and not gone[ids[i]] and locate(ids[i], record)
    was[i] = false
    if job and records.is_as_listed(job, options[i]) then
      job.delete, job.interrupt = true, options[i] and options[i].interrupt
      job.ending = options[i] and options[i].replaced and OUTCOME.replaced or OUTCOME.cancelled
      was[i], gone[job.id] = check_run_before(job) and STATE.processing or job.state, true
      table.insert(leaving, job)
      ledger.note(job.ending, job.id, record, actors and actors[i])
    end
  end
  leave(leaving)
  return was
end
