-- The audit's checks of jobs and tickets. Each takes the audit, whose functions audit.lua describes.
local clock, lanes, ledger, lines = require('clock'), require('lanes'), require('ledger'), require('lines')
local locate, processing, reader, records = require('locate'), require('processing'), require('reader'), require('records')
local digits, steps, tags = require('digits'), require('steps'), require('tags')
local call = redis.call
local checks = {}

-- Gives a located job a new ticket. That is harmless if it was not stranded after all.
local function requeue(audit, job, due)
  local record = records.with_stamp(job.record, ARG.stamp)
  if job.state == STATE.processing then record = records.with_first_due(record) end
  table.insert(audit.leaving, job)
  if records.is_dead(record) then return table.insert(audit.entering, {id = job.id, record = record, to = 'dead'}) end
  table.insert(audit.entering, {id = job.id, record = record, to = 'scheduled', at = due or records.due(record), waits_for_tag = tags.after(record)})
end

-- A ticket in a sorted set needs its record.
function checks.tickets(audit)
  local entries = audit.scan('ZSCAN')
  for i = 1, #entries, 2 do
    local ticket, id = entries[i], records.id_of(entries[i])
    local record = call('HGET', KEY.jobs, id)
    local stray = not record or records.is_readable(record) and not records.is_live(ticket, record)
    -- A stray ticket belongs to no job and may not even be in its lane's set, so remove it from
    -- this key directly.
    if stray and audit.found(FAULT.stray_ticket, id) then call('ZREM', audit.key, ticket) end
  end
end

-- Whether nothing will ever end a run: its ticket, if that is known, is not in its list, or
-- recovery does not know its pool.
local function is_lost(owner, ticket)
  local pool, number = string.match(owner, '^(%S*) %d* ?(%d*)')
  if not pool then return true end
  local list = number ~= '' and ticket and processing.list(pool, number)
  if list and not call('LPOS', list, ticket) then return true end
  if call('HEXISTS', KEY.pools, pool) == 1 or (call('ZSCORE', KEY.leases, pool) or 0) + 0 >= clock.now then return false end
  if list and ARG.mend then call('LREM', list, '-1', ticket) end
  return true
end

function checks.running(audit)
  local entries = audit.scan('HSCAN')
  for i = 1, #entries, 2 do
    local id = entries[i]
    local record = call('HGET', KEY.jobs, id)
    local ticket = record and records.is_readable(record) and records.ticket(record, id)
    if is_lost(entries[i + 1], ticket) and audit.found(record and FAULT.stranded_record or FAULT.stray_ticket, id) then
      local job = {id = id, state = STATE.processing, record = ticket and record, ticket = ticket}
      if ticket then requeue(audit, job) else table.insert(audit.leaving, job) end
    end
  end
end

function checks.detached(audit)
  local entries = audit.scan('HSCAN')
  for i = 1, #entries, 2 do
    local ticket, owner, id = entries[i], entries[i + 1], records.id_of(entries[i])
    local first = string.sub(owner, 1, 1)
    local has_sign = first == OWNER.interrupt or first == OWNER.followed
    if is_lost(string.sub(owner, has_sign and 2 or 1), ticket) and audit.found(FAULT.stray_ticket, id) then
      table.insert(audit.ended_runs, {ticket = ticket, owner = owner, record = call('HGET', KEY.jobs, id)})
    end
  end
end

local function is_in_line(job, group)
  local function has(rank) return call('ZSCORE', KEY.group_lines, lines.entry(group, rank, job.record, job.id)) end
  if job.state == STATE.ready and lines.is_ahead(job.record) then return false end
  return has(lines.rank(job.record)) or job.state == STATE.scheduled and has(RANK.aside)
end

local function check_tags_of(audit, job)
  local role = job.state == STATE.dead and tags.dead or tags.pending
  for tag in tags.of(job.record) do
    local entry = tag .. role .. job.id
    if not call('ZSCORE', KEY.tag_jobs, entry) and audit.found(FAULT.index, job.id) then call('ZADD', KEY.tag_jobs, '0', entry) end
  end
  local after = job.state == STATE.scheduled and tags.after(job.record)
  local entry = after and after .. tags.waiting .. job.id
  if after and not (call('ZSCORE', KEY.tag_jobs, entry) and call('ZSCORE', KEY.tag_due, after)) and audit.found(FAULT.index, job.id) then
    call('ZADD', KEY.tag_jobs, '0', entry)
    audit.changed_tags[after] = true
  end
end

local function check_job(audit, job)
  local group, is_ready, is_scheduled = records.group(job.record), job.state == STATE.ready, job.state == STATE.scheduled
  if is_ready and records.is_dead(job.record) or group and (is_ready or is_scheduled) and not is_in_line(job, group) then
    if audit.found(FAULT.stranded_record, job.id) then requeue(audit, job, is_scheduled and job.score + 0) end
  elseif is_scheduled and job.score + 0 > clock.now and steps.has_signal(job.id, job.record, job.record) then
    job.record = records.with_due(job.record, clock.now)
    if audit.found(FAULT.stranded_record, job.id) then requeue(audit, job) end
  else
    if is_ready and not group then table.insert(audit.ready, job.ticket) end
    check_tags_of(audit, job)
    -- This is no fault: the jobs of earlier releases are not in that set either.
    if ARG.mend and (is_ready or is_scheduled) and records.has_failed(job.record) then
      call('ZADD', KEY.retrying, 'NX', job.score or digits(records.due(job.record)), job.ticket)
    end
  end
end

-- A record must be readable, and have its place in its state and its tags. The caller looks for the
-- tickets of ready jobs in the lists.
function checks.records(audit)
  audit.stranded = select(3, lanes.count_ready())
  local entries = audit.scan('HSCAN')
  for i = 1, #entries, 2 do
    local id, record = entries[i], entries[i + 1]
    if records.is_readable(record) then
      check_job(audit, locate(id, record))
    elseif call('HEXISTS', KEY.running, id) == 0 and audit.found(FAULT.unreadable_record, id) then -- else its acknowledgement rewrites it
      table.insert(audit.entering, ledger.set_aside(id, record, ARG.stamp))
    end
  end
end

-- Checks the tickets that the caller did not find in the lists. Most have been claimed since. A
-- ticket that is still ready and not stranded was popped by a pool and given back, and so is at the
-- front of a list.
function checks.unlisted(audit)
  local at_front
  for i, ticket in ipairs(ARG.tickets) do
    local id = records.id_of(ticket)
    local record = reader.record(id)
    local job = records.is_live(ticket, record) and locate(id, record)
    if job and job.state == STATE.ready then
      at_front = at_front or processing.tickets_at_front()
      if not at_front[ticket] and audit.found(FAULT.stranded_record, id) then requeue(audit, job) end
    end
    audit.cursor = tostring(i)
    if reader.is_full() then break end
  end
end

return checks
