-- Checks one page of one of a queue's keys against the others, and mends it if asked. Only an
-- unfinished script or an outside change leaves these faults, so a busy but healthy queue shows
-- none.
--
-- Each key has one check, and the table at the end lists them. The checks of jobs and tickets come
-- first, then the checks of what is kept beside jobs: payloads, steps, groups and tags.
local clock, digits, end_detached, enter = require('clock'), require('digits'), require('end_detached'), require('enter')
local guard, lanes, leave, ledger = require('guard'), require('lanes'), require('leave'), require('ledger')
local lines, locate, processing, reader = require('lines'), require('locate'), require('processing'), require('reader')
local records, runs, steps, tags = require('records'), require('runs'), require('steps'), require('tags')
local tidy, turns = require('tidy'), require('turns')
local call, key = redis.call, KEY.prefix .. ARG.key

local cursor, sampled, stranded, ready, faults = '0', false, 0, {}, {} -- for the reply
local leaving, entering, ended_runs, changed_tags = {}, {}, {}, {} -- to be stored after the check

-- Reports a fault, and returns whether to mend it.
local function should_mend(fault, id)
  table.insert(faults, ROW.fault{fault = fault, id = id})
  return ARG.mend
end

-- Returns the key's next page, by a scan. A check that reads a record for each item gets a small
-- page.
local function scan_page(command)
  local next_cursor, items = reader.scan(command, key, ARG.cursor, key == KEY.jobs and LIMIT.page or LIMIT.read_at_once)
  cursor = next_cursor
  return items
end

-- Returns an iterator over the fields and values on the next page of a hash.
local function scan_hash()
  local items, i = scan_page('HSCAN'), -1
  return function()
    i = i + 2
    return items[i], items[i + 1]
  end
end

-- Returns the next page of a sorted set that is in the order of its entries' bytes.
local function range_page()
  local entries = call('ZRANGEBYLEX', key, ARG.cursor == '0' and '-' or ARG.cursor, '+', 'LIMIT', '0', LIMIT.page)
  if #entries == LIMIT.page then cursor = '(' .. entries[#entries] end
  return entries
end

-- Gives a located job a new ticket. That is harmless if the job was not stranded after all.
local function requeue(job, due)
  local record = records.with_stamp(job.record, ARG.stamp)
  if job.state == STATE.processing then record = records.with_first_due(record) end
  table.insert(leaving, job)
  if records.is_dead(record) then return table.insert(entering, {id = job.id, record = record, to = 'dead'}) end
  table.insert(entering, {id = job.id, record = record, to = 'scheduled', at = due or records.due(record), waits_for_tag = tags.after(record)})
end

-- A ticket in a sorted set needs its record.
local function check_tickets()
  local entries = scan_page('ZSCAN')
  for i = 1, #entries, 2 do
    local ticket, id = entries[i], records.id_of(entries[i])
    local record = call('HGET', KEY.jobs, id)
    local stray = not record or records.is_readable(record) and not records.is_live(ticket, record)
    -- A stray ticket belongs to no job and may not even be in its lane's set, so remove it from
    -- this key directly.
    if stray and should_mend(FAULT.stray_ticket, id) then call('ZREM', key, ticket) end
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

local function check_running()
  for id, owner in scan_hash() do
    local record = call('HGET', KEY.jobs, id)
    local ticket = record and records.is_readable(record) and records.ticket(record, id)
    if is_lost(owner, ticket) and should_mend(record and FAULT.stranded_record or FAULT.stray_ticket, id) then
      local job = {id = id, state = STATE.processing, record = ticket and record, ticket = ticket}
      if ticket then requeue(job) else table.insert(leaving, job) end
    end
  end
end

local function check_detached()
  for ticket, owner in scan_hash() do
    local id, first = records.id_of(ticket), string.sub(owner, 1, 1)
    local has_prefix = first == OWNER.interrupt or first == OWNER.followed
    if is_lost(string.sub(owner, has_prefix and 2 or 1), ticket) and should_mend(FAULT.stray_ticket, id) then
      table.insert(ended_runs, {ticket = ticket, owner = owner, record = call('HGET', KEY.jobs, id)})
    end
  end
end

local function is_in_line(job, group)
  local function has(rank) return call('ZSCORE', KEY.group_lines, lines.entry(group, rank, job.record, job.id)) end
  if job.state == STATE.ready and lines.is_ahead(job.record) then return false end
  return has(lines.rank(job.record)) or job.state == STATE.scheduled and has(RANK.aside)
end

local function check_tags_of(job)
  local role = job.state == STATE.dead and tags.dead or tags.pending
  for tag in tags.of(job.record) do
    local entry = tag .. role .. job.id
    if not call('ZSCORE', KEY.tag_jobs, entry) and should_mend(FAULT.index, job.id) then call('ZADD', KEY.tag_jobs, '0', entry) end
  end
  local after = job.state == STATE.scheduled and tags.after(job.record)
  local entry = after and after .. tags.waiting .. job.id
  if after and not (call('ZSCORE', KEY.tag_jobs, entry) and call('ZSCORE', KEY.tag_due, after)) and should_mend(FAULT.index, job.id) then
    call('ZADD', KEY.tag_jobs, '0', entry)
    changed_tags[after] = true
  end
end

local function check_job(job)
  local group, is_ready, is_scheduled = records.group(job.record), job.state == STATE.ready, job.state == STATE.scheduled
  if is_ready and records.is_dead(job.record) or group and (is_ready or is_scheduled) and not is_in_line(job, group) then
    if should_mend(FAULT.stranded_record, job.id) then requeue(job, is_scheduled and job.score + 0) end
  elseif is_scheduled and job.score + 0 > clock.now and steps.has_signal(job.id, job.record, job.record) then
    job.record = records.with_due(job.record, clock.now)
    if should_mend(FAULT.stranded_record, job.id) then requeue(job) end
  else
    if is_ready and not group then table.insert(ready, job.ticket) end
    check_tags_of(job)
    -- A missing entry in KEY.retrying is not reported, since earlier releases wrote none.
    if ARG.mend and (is_ready or is_scheduled) and records.has_failed(job.record) then
      call('ZADD', KEY.retrying, 'NX', job.score or digits(records.due(job.record)), job.ticket)
    end
  end
end

-- A record must be readable, and have its place in its state and its tags. The caller looks for the
-- tickets of ready jobs in the lists.
local function check_records()
  stranded = select(3, lanes.count_ready())
  for id, record in scan_hash() do
    if records.is_readable(record) then
      check_job(locate(id, record))
    elseif call('HEXISTS', KEY.running, id) == 0 and should_mend(FAULT.unreadable_record, id) then
      -- A job that is running is left alone, because its acknowledgement rewrites the record.
      table.insert(entering, ledger.set_aside(id, record, ARG.stamp))
    end
  end
end

-- Returns the set of the tickets that are next in each ready list, as many as
-- processing.return_popped can put there.
local function tickets_at_front()
  local set = {}
  for _, list in ipairs({KEY.ready, KEY.ready_urgent, KEY.suspects, KEY.processing}) do
    for _, ticket in ipairs(call('LRANGE', list, -LIMIT.move, '-1')) do set[ticket] = true end
  end
  return set
end

-- Checks the tickets that the caller did not find in the lists. Most have been claimed since. A
-- ticket that is still ready and not stranded was popped by a pool and given back, and so is at the
-- front of a list.
local function check_unlisted()
  local at_front
  for i, ticket in ipairs(ARG.tickets) do
    local id = records.id_of(ticket)
    local record = reader.record(id)
    local job = records.is_live(ticket, record) and locate(id, record)
    if job and job.state == STATE.ready then
      at_front = at_front or tickets_at_front()
      if not at_front[ticket] and should_mend(FAULT.stranded_record, id) then requeue(job) end
    end
    cursor = tostring(i)
    if reader.is_full() then break end
  end
end

-- Finds payloads without a record. It samples ids first, because a scan also reads the payloads,
-- which can be large. It scans, a few payloads at a time, only if the sample has found a stray
-- payload.
local function check_payloads()
  local ids = {}
  if ARG.cursor == '0' then
    ids = call('EXISTS', KEY.payloads) == 1 and call('HRANDFIELD', KEY.payloads, LIMIT.move) or {}
    sampled = call('HLEN', KEY.payloads) > #ids
  else
    local page = call('HSCAN', KEY.payloads, ARG.cursor == 'start' and '0' or ARG.cursor, 'COUNT', 2)
    cursor = page[1]
    for i = 1, #page[2], 2 do table.insert(ids, page[2][i]) end
  end
  for _, id in ipairs(ids) do
    if call('HEXISTS', KEY.jobs, id) == 0 and should_mend(FAULT.stray_payload, id) then
      call('HDEL', KEY.payloads, id)
      if ARG.cursor == '0' and sampled then cursor = 'start' end
    end
  end
end

local function check_steps()
  for id in scan_hash() do
    if not records.has(call('HGET', KEY.jobs, id), FLAG.steps) and should_mend(FAULT.index, id) then steps.clear(id) end
  end
end

local function check_amended()
  for _, id in ipairs(scan_page('SSCAN')) do
    if call('HEXISTS', KEY.running, id) == 0 and should_mend(FAULT.index, id) then call('SREM', KEY.amended, id) end
  end
end

-- The run of a group needs an owner.
local function check_runs()
  local ended = {}
  for _, entry in ipairs(range_page()) do
    local ticket = runs.ticket_of(entry)
    local id = records.id_of(ticket)
    local has_owner = runs.entry_in(call('HGET', KEY.running, id)) == entry or runs.entry_in(call('HGET', KEY.detached, ticket)) == entry
    if not has_owner and should_mend(FAULT.index, id) then table.insert(ended, entry) end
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
local function check_lines()
  local entries, stale, woken = range_page(), {}, {}
  local jobs = lines.read(entries)
  if #jobs < #entries then cursor = '(' .. entries[#jobs] end
  local last_group = ARG.cursor ~= '0' and lines.group_of(string.sub(ARG.cursor, 2))
  for _, job in ipairs(jobs) do
    local group = lines.group_of(job.entry)
    -- An unreadable record is set aside by check_records.
    local is_stale = job.state == STATE.processing or not job.state and not (job.record and not records.is_readable(job.record))
    if is_stale and should_mend(FAULT.index, job.id) then
      table.insert(stale, job.entry)
      table.insert(woken, group)
    elseif group ~= last_group and job.state == STATE.ready and is_forgotten(group) and should_mend(FAULT.stranded_record, job.id) then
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

local function check_tag_entries()
  for _, entry in ipairs(range_page()) do
    local tag, role, id = string.match(entry, '^([^%z]*)(%z.)(.*)')
    if tag and role_in(tag, id, reader.record(id)) ~= role and should_mend(FAULT.index, id) then
      call('ZREM', KEY.tag_jobs, entry)
      changed_tags[tag] = changed_tags[tag] or false
    end
    if reader.is_full() then
      cursor = '(' .. entry
      break
    end
  end
end

-- A tag is watched only while it has pending jobs.
local function check_watched_tags()
  for _, tag in ipairs(scan_page('SSCAN')) do
    if tags.count(tag, tags.pending) == 0 and should_mend(FAULT.index, '') then changed_tags[tag] = true end
  end
end

local checks = {
  [KEY.scheduled] = check_tickets, [KEY.scheduled_urgent] = check_tickets, [KEY.dead] = check_tickets,
  [KEY.dead_spared] = check_tickets, [KEY.retrying] = check_tickets,
  [KEY.running] = check_running, [KEY.detached] = check_detached, [KEY.jobs] = check_records, [KEY.ready] = check_unlisted,
  [KEY.payloads] = check_payloads, [KEY.steps] = check_steps, [KEY.amended] = check_amended,
  [KEY.group_runs] = check_runs, [KEY.group_lines] = check_lines,
  [KEY.tag_jobs] = check_tag_entries, [KEY.tag_watched] = check_watched_tags,
}

if ARG.mend then
  guard.check_types()
  guard.allow_when_full()
end
checks[key]()

if ARG.mend and #faults > 0 then
  leave(leaving)
  enter(entering)
  end_detached(ended_runs)
  tags.changed(changed_tags)
  tidy()
  ledger.count('mended', #faults)
  ledger.flush()
end
return REPLY{cursor = cursor, sampled = sampled, stranded = stranded, ready = ready, faults = faults}
