-- The sweep's work on dead jobs. Returns how many it deleted, and whether there are more to delete.
local clock, digits, enter, leave = require('clock'), require('digits'), require('enter'), require('leave')
local ledger, records, set_aside = require('ledger'), require('records'), require('set_aside')
local call, now, meta = redis.call, clock.now, KEY.meta

-- Returns the dead jobs in a range of ranks, each with its record, which may be false.
local function read_dead(first, last)
  local jobs = {}
  for i, ticket in ipairs(call('ZRANGE', KEY.dead, first, last)) do
    local id = records.id_of(ticket)
    jobs[i] = {id = id, ticket = ticket, state = STATE.dead, record = call('HGET', KEY.jobs, id)}
  end
  return jobs
end

local function trim_dead()
  local surplus = call('ZCARD', KEY.dead) - ARG.keep_dead
  local n = math.min(math.max(surplus, call('ZCOUNT', KEY.dead, '-inf', digits(now - ARG.keep_dead_for))), LIMIT.batch)
  if n <= 0 then return 0, false end
  local jobs, trimmed = read_dead(0, n - 1), 0
  for _, job in ipairs(jobs) do
    job.delete = job.record and (records.is_live(job.ticket, job.record) or not records.is_readable(job.record))
    if job.delete then trimmed, job.ending = trimmed + 1, OUTCOME.replaced end
  end
  leave(jobs)
  ledger.count('trimmed', trimmed)
  return trimmed, n == LIMIT.batch
end

-- A claim finds damage in every other state, but no claim comes for the dead. So
-- each sweep checks the next few: it sets an unreadable record aside, which would
-- otherwise seem to be ready, and drops a ticket whose record is gone.
local function check_dead()
  local size = call('ZCARD', KEY.dead)
  if size == 0 then return end
  local checked = tonumber(call('HGET', meta, 'dead checked') or 0)
  if checked >= size then checked = 0 end
  local leaving, entering = {}, {}
  for _, job in ipairs(read_dead(checked, checked + 49)) do
    if records.is_live(job.ticket, job.record) then
      checked = checked + 1
    else
      job.delete = not job.record
      table.insert(leaving, job)
      if job.record and not records.is_readable(job.record) then table.insert(entering, set_aside(job.id, job.record, ARG.stamp)) end
    end
  end
  leave(leaving)
  enter(entering)
  call('HSET', meta, 'dead checked', checked)
end

return function()
  local trimmed, more = trim_dead()
  check_dead()
  return trimmed, more
end
