-- The audit's checks of what is kept beside jobs: payloads, steps, groups and tags. Each takes the
-- audit, whose functions audit.lua describes.
local lines, locate, reader, records = require('lines'), require('locate'), require('reader'), require('records')
local runs, steps, tags, turns = require('runs'), require('steps'), require('tags'), require('turns')
local call = redis.call
local checks = {}

-- Finds payloads without a record. It samples ids first, because a scan also reads the payloads,
-- which can be large. It scans, a few payloads at a time, only if the sample has found a stray
-- payload.
function checks.payloads(audit)
  local ids = {}
  if ARG.cursor == '0' then
    ids = call('EXISTS', KEY.payloads) == 1 and call('HRANDFIELD', KEY.payloads, LIMIT.move) or {}
    audit.sampled = call('HLEN', KEY.payloads) > #ids
  else
    local page = call('HSCAN', KEY.payloads, ARG.cursor == 'start' and '0' or ARG.cursor, 'COUNT', 2)
    audit.cursor = page[1]
    for i = 1, #page[2], 2 do table.insert(ids, page[2][i]) end
  end
  for _, id in ipairs(ids) do
    if call('HEXISTS', KEY.jobs, id) == 0 and audit.found(FAULT.stray_payload, id) then
      call('HDEL', KEY.payloads, id)
      if ARG.cursor == '0' and audit.sampled then audit.cursor = 'start' end
    end
  end
end

function checks.steps(audit)
  local entries = audit.scan('HSCAN')
  for i = 1, #entries, 2 do
    if not records.has(call('HGET', KEY.jobs, entries[i]), FLAG.steps) and audit.found(FAULT.index, entries[i]) then steps.clear(entries[i]) end
  end
end

function checks.amended(audit)
  for _, id in ipairs(audit.scan('SSCAN')) do
    if call('HEXISTS', KEY.running, id) == 0 and audit.found(FAULT.index, id) then call('SREM', KEY.amended, id) end
  end
end

-- The run of a group needs an owner.
function checks.runs(audit)
  local ended = {}
  for _, entry in ipairs(audit.range()) do
    local ticket = runs.ticket_of(entry)
    local id = records.id_of(ticket)
    local has_owner = runs.entry_in(call('HGET', KEY.running, id)) == entry or runs.entry_in(call('HGET', KEY.detached, ticket)) == entry
    if not has_owner and audit.found(FAULT.index, id) then table.insert(ended, entry) end
  end
  runs.remove(ended)
end

-- Whether a group whose first job is ready has been forgotten, so that no claim will ever serve it.
local function is_forgotten(group)
  if call('ZSCORE', KEY.group_turns, group) or call('ZSCORE', KEY.group_suspects, group) then return false end
  local held, never = call('ZSCORE', KEY.group_held, group), LIMIT.never + 0
  if not held or held + 0 < never then return not held end
  local is_paused = (call('ZSCORE', KEY.group_pauses, group) or 0) + 0 >= never
  return not (is_paused or runs.is_alone(group) or runs.count_shared(group) > 0 or lines.aside(group, '1')[1])
end

-- An entry of a line needs its job, and a group whose first job is ready needs a turn or a reason
-- to wait.
function checks.lines(audit)
  local jobs, stale, woken = audit.range(), {}, {}
  for i, entry in ipairs(jobs) do jobs[i] = lines.job(lines.group_of(entry), entry) end
  local read = lines.read(jobs)
  if read < #jobs then audit.cursor = '(' .. jobs[read].entry end
  local last_group = ARG.cursor ~= '0' and lines.group_of(string.sub(ARG.cursor, 2))
  for i = 1, read do
    local job, group = jobs[i], lines.group_of(jobs[i].entry)
    -- An unreadable record is set aside by the check of records.
    local is_stale = job.state == STATE.processing or not job.state and not (job.record and not records.is_readable(job.record))
    if is_stale and audit.found(FAULT.index, job.id) then
      table.insert(stale, job.entry)
      table.insert(woken, group)
    elseif group ~= last_group and job.state == STATE.ready and is_forgotten(group) and audit.found(FAULT.stranded_record, job.id) then
      table.insert(woken, group)
    end
    last_group = group
  end
  if #stale > 0 then call('ZREM', KEY.group_lines, unpack(stale)) end
  turns.give(woken)
end

-- Returns the role that a job has in a tag, or nil. The record may be false.
local function role_in(tag, id, record)
  if tags.after(record) == tag then return tags.waiting end
  if tags.has(record, tag) then return locate(id, record).state == STATE.dead and tags.dead or tags.pending end
end

function checks.tag_entries(audit)
  for _, entry in ipairs(audit.range()) do
    local tag, role, id = string.match(entry, '^([^%z]*)(%z.)(.*)')
    if tag and role_in(tag, id, reader.record(id)) ~= role and audit.found(FAULT.index, id) then
      call('ZREM', KEY.tag_jobs, entry)
      audit.changed_tags[tag] = audit.changed_tags[tag] or false
    end
    if reader.is_full() then
      audit.cursor = '(' .. entry
      break
    end
  end
end

-- A tag is watched only while it has pending jobs.
function checks.watched_tags(audit)
  for _, tag in ipairs(audit.scan('SSCAN')) do
    if tags.count(tag, tags.pending) == 0 and audit.found(FAULT.index, '') then audit.changed_tags[tag] = true end
  end
end

return checks
