-- Checks one page of one of a queue's keys against the others, and mends it if asked.
-- No transition leaves what it looks for, so it finds nothing however busy the queue is.
--
-- Mending a stranded job gives it a new ticket. That is harmless if it was not stranded after all.
local clock, enter, guard, leave, ledger = require('clock'), require('enter'), require('guard'), require('leave'), require('ledger')
local locate, processing, records, set_aside = require('locate'), require('processing'), require('records'), require('set_aside')
local extension, lines = require('extension'), require('lines')
local call, key, mend, stamp = redis.call, KEY.prefix .. ARG.key, ARG.mend, ARG.stamp
local PAGE, MOST = 200, 800

if mend then
  guard.check_types()
  guard.allow_when_full()
end

local cursor, incomplete, surplus, faults = '0', false, 0, {}
local leaving, entering = {}, {}

-- Notes a fault, and returns whether to mend it.
local function found(fault, id)
  table.insert(faults, ROW.fault{fault = fault, id = id})
  return mend
end

local function scan(command, count)
  local page = call(command, key, ARG.cursor, 'COUNT', count)
  cursor = page[1]
  return page[2]
end

local function length(lists)
  local n = 0
  for _, list in ipairs(lists) do n = n + call('LLEN', list) end
  return n
end

-- Returns the set of the tickets in lists, or false if there are too many to read.
local budget = MOST
local function tickets_in(lists)
  local n, set = #lists > budget and math.huge or length(lists), {}
  if n > budget then
    incomplete = true
    return false
  end
  budget = budget - n
  for _, list in ipairs(lists) do
    for _, ticket in ipairs(call('LRANGE', list, 0, -1)) do set[ticket] = true end
  end
  return set
end

local function give_new_ticket(id, record)
  local job = {id = id, record = records.with_stamp(record, stamp), to = 'dead'}
  if not records.is_dead(record) then job.to, job.at = 'scheduled', records.due(record) end
  table.insert(entering, job)
end

local function check_tickets()
  local entries = scan('ZSCAN', PAGE)
  for i = 1, #entries, 2 do
    local ticket = entries[i]
    local record = call('HGET', KEY.jobs, records.id_of(ticket))
    local stray = not record or records.is_readable(record) and not records.is_live(ticket, record)
    -- It is no job's ticket, and may not even be in the set of its lane.
    if stray and found(FAULT.stray_ticket, records.id_of(ticket)) then call('ZREM', key, ticket) end
  end
end

-- Returns the set of the ids in a pool's lists, or false if that cannot be told.
local function ids_held_by(pool)
  local lists = processing.lists(pool, call('HGET', KEY.pools, pool))
  local will_register = #lists == 0 and tonumber(call('ZSCORE', KEY.leases, pool) or 0) >= clock.now
  local tickets, ids = not will_register and tickets_in(lists), {}
  for ticket in pairs(tickets or {}) do ids[records.id_of(ticket)] = true end
  return tickets and ids
end

-- A running job needs its ticket in a list that recovery knows of.
local function check_running()
  local entries, held = scan('HSCAN', PAGE), {}
  for i = 1, #entries, 2 do
    local id, pool = entries[i], string.match(entries[i + 1], '^%S*')
    if held[pool] == nil then held[pool] = ids_held_by(pool) end
    if held[pool] and not held[pool][id] then
      local record = call('HGET', KEY.jobs, id)
      if found(record and FAULT.stranded_record or FAULT.stray_ticket, id) then
        table.insert(leaving, {id = id, state = STATE.processing})
        if record and records.is_readable(record) then give_new_ticket(id, records.with_first_due(record)) end
      end
    end
  end
end

-- A scan also reads the payloads, which can be large, so it is the last resort and takes few.
local function check_payloads()
  local ids, all = {}, call('HLEN', key) <= MOST
  if ARG.cursor == '0' and (all or not mend) then
    if call('EXISTS', key) == 1 then ids = call('HRANDFIELD', key, MOST) end
    incomplete = not all
  else
    local entries = scan('HSCAN', 2)
    for i = 1, #entries, 2 do table.insert(ids, entries[i]) end
  end
  for _, id in ipairs(ids) do
    if call('HEXISTS', KEY.jobs, id) == 0 and found(FAULT.stray_payload, id) then call('HDEL', key, id) end
  end
end

local function check_records()
  local lists, waiting = {KEY.ready, KEY.ready_urgent, KEY.suspects, KEY.processing}, nil
  local elsewhere = call('ZCARD', KEY.scheduled) + call('ZCARD', KEY.scheduled_urgent) + call('HLEN', KEY.running) + call('ZCARD', KEY.dead)
  surplus = call('HLEN', key) - elsewhere - length(lists) - call('ZCARD', KEY.group_lines)

  local function is_stranded(job)
    if job.state ~= STATE.ready then return false end
    local group = extension.group(job.record)
    if group and call('ZSCORE', KEY.group_lines, lines.entry(group, lines.rank(job.record), job.record, job.id)) then return false end
    if waiting == nil then waiting = tickets_in(lists) end
    if waiting then return not waiting[job.ticket] end
    if group then return true end
    -- A ready job is due. The minute is for a clock that was set back.
    return records.due(job.record) > clock.now + 60000 or mend and (ARG.some_are_stranded or ARG.cursor == '0' and surplus > 0)
  end

  local entries = scan('HSCAN', PAGE)
  for i = 1, #entries, 2 do
    local id, record = entries[i], entries[i + 1]
    if not records.is_readable(record) then
      -- That of a running job is rewritten or deleted by its acknowledgement.
      if call('HEXISTS', KEY.running, id) == 0 and found(FAULT.unreadable_record, id) then table.insert(entering, set_aside(id, record, stamp)) end
    elseif is_stranded(locate(id, record)) and found(FAULT.stranded_record, id) then
      give_new_ticket(id, record)
    end
  end
end

local check = ({[KEY.jobs] = check_records, [KEY.running] = check_running, [KEY.payloads] = check_payloads})[key] or check_tickets
check()
if mend then
  leave(leaving)
  enter(entering)
  ledger.flush()
end
return REPLY{cursor = cursor, incomplete = incomplete, surplus = surplus, faults = faults}
