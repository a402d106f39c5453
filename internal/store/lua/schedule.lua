-- Stores jobs: absent or dead -> scheduled or ready.
--
-- A repeat after a lost reply finds its own stamp, and answers created.
local clock, due_time, enter, guard = require('clock'), require('due_time'), require('enter'), require('guard')
local leave, ledger, locate, records, touch = require('leave'), require('ledger'), require('locate'), require('records'), require('touch')
local call = redis.call
local tickets, whens, bodies = ARG.tickets, ARG.whens, ARG.bodies

local options, no_options = {}, {}
for _, option in ipairs(ARG.options) do options[option.job + 1] = option end

local ids = {}
for i, ticket in ipairs(tickets) do ids[i] = records.id_of(ticket) end

guard.check_types()
-- The first write needs memory, so a full Redis refuses the whole script.
call('SADD', KEY.kinds, unpack(ARG.kinds))
if ARG.touch then touch() end

local leaving, entering, taken, seen = {}, {}, {}, {}

local function flush()
  leave(leaving)
  enter(entering)
  leaving, entering = {}, {}
end

local function new_job(i, option)
  local due = due_time(whens[i])
  local job = {id = ids[i], record = records.new(tickets[i], due, bodies[i]), to = 'line', at = due}
  if option.deadline_is_delay then job.record = records.with_deadline(job.record, due + records.deadline(job.record)) end
  if option.payload ~= '' then job.payload = option.payload end
  if option.dead then job.to, job.at = 'dead', option.died >= 0 and option.died or nil end
  return job
end

-- Decides between the ith job and the one that has its key. Returns whether to store it.
local function contest(i, job, old_record, replace)
  local function keep(status)
    table.insert(taken, ROW.taken{job = i - 1, status = status, due = records.due(old_record)})
    return false
  end
  if records.is_from_same_call(old_record, tickets[i]) then return keep(RECEIPT.created) end
  local old = locate(job.id, old_record)
  if old.state ~= STATE.dead and records.is_readable(old_record) then
    if not replace then return keep(RECEIPT.duplicate) end
    ledger.note(OUTCOME.replaced, job.id, old_record)
  end
  table.insert(leaving, old)
  table.insert(taken, ROW.taken{job = i - 1, status = RECEIPT.replaced, due = records.due(job.record)})
  job.payload = job.payload or false
  return true
end

for i, old_record in ipairs(call('HMGET', KEY.jobs, unpack(ids))) do
  local option = options[i] or no_options
  local job = new_job(i, option)
  if seen[job.id] then -- the key comes twice in this batch
    flush()
    old_record = call('HGET', KEY.jobs, job.id)
  end
  seen[job.id] = true
  if not old_record or contest(i, job, old_record, option.replace) then table.insert(entering, job) end
end
flush()
ledger.flush()
return REPLY{now = clock.now, micros = clock.micros, taken = taken}
