-- Checks one page of one of a queue's keys against the others, and mends it if asked.
-- No transition leaves what it looks for, so it finds nothing however busy the queue is.
--
-- ARGV   the key's name, a cursor, a fresh stamp to mend with or "",
--        1 to take every ready job for stranded where the lists are too long to tell
-- Reply  the next cursor; 1 if something could not be checked; how many more jobs count as ready than
--        the lists have tickets; then for each fault: what it is (see audit.go), and the job's id
--
-- Mending a stranded job gives it a new ticket. That is harmless if it was not stranded after all.
--include queue record ledger remove processing
local key, cursor, stamp, in_doubt = prefix .. ARGV[1], ARGV[2], ARGV[3], ARGV[4] == '1'
local PAGE, MOST = 200, 800
local mend, reply = stamp ~= '', {'0', 0, 0}
if mend then begin() end

local function found(fault, id)
  reply[#reply + 1] = {fault, id}
  return mend
end

local function scan(command, count)
  local page = call(command, key, cursor, 'COUNT', count)
  reply[1] = page[1]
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
    reply[2] = 1
    return false
  end
  budget = budget - n
  for _, list in ipairs(lists) do
    for _, ticket in ipairs(call('LRANGE', list, 0, -1)) do set[ticket] = true end
  end
  return set
end

local function ticket_again(id, record)
  record = with_stamp(record, stamp)
  local cause = floor(byte(record, 21) / 8)
  if cause > 0 and cause <= EXPIRED then return bury(id, record) end -- it was dead, and stays so
  local ticket = ticket_of(record, id)
  call('HSET', jobs, id, record)
  call('ZADD', scheduled_for(ticket), digits(unpack_time(record, 15)), ticket)
end

local function check_tickets()
  local entries = scan('ZSCAN', PAGE)
  for i = 1, #entries, 2 do
    local ticket = entries[i]
    local record = call('HGET', jobs, id_of(ticket))
    local stray = not record or is_readable(record) and not is_live(ticket, record)
    if stray and found('ticket', id_of(ticket)) then call('ZREM', key, ticket) end
  end
end

-- A running job needs its ticket in a list that recovery knows of.
local function check_running()
  local entries, held = scan('HSCAN', PAGE), {}
  for i = 1, #entries, 2 do
    local id, pool = entries[i], string.match(entries[i + 1], '^%S*')
    if held[pool] == nil then
      local lists = {}
      for n = 1, count_lists(call('HGET', pools, pool)) do lists[n] = list_key(pool, n - 1) end
      local will_register = #lists == 0 and tonumber(call('ZSCORE', leases, pool) or 0) >= now
      local tickets = not will_register and tickets_in(lists)
      held[pool] = tickets and {}
      for ticket in pairs(tickets or {}) do held[pool][id_of(ticket)] = true end
    end
    if held[pool] and not held[pool][id] then
      local record = call('HGET', jobs, id)
      if found(record and 'stranded' or 'ticket', id) then
        call('HDEL', running, id)
        if record and is_readable(record) then ticket_again(id, with_first_due(record)) end
      end
    end
  end
end

-- A scan also reads the payloads, which can be large, so it is the last resort and takes few.
local function check_payloads()
  local ids, all = {}, call('HLEN', key) <= MOST
  if cursor == '0' and (all or not mend) then
    if call('EXISTS', key) == 1 then ids = call('HRANDFIELD', key, MOST) end
    reply[2] = all and 0 or 1
  else
    local entries = scan('HSCAN', 2)
    for i = 1, #entries, 2 do ids[#ids + 1] = entries[i] end
  end
  for _, id in ipairs(ids) do
    if call('HEXISTS', jobs, id) == 0 and found('payload', id) then call('HDEL', key, id) end
  end
end

local function check_records()
  local lists, waiting = {ready, ready_urgent, suspects, inbox}, nil
  local elsewhere = call('ZCARD', scheduled) + call('ZCARD', scheduled_urgent) + call('HLEN', running) + call('ZCARD', dead)
  reply[3] = call('HLEN', jobs) - elsewhere - length(lists)

  local function stranded(ticket, record)
    if state_of(ticket) ~= 'ready' then return false end
    if waiting == nil then waiting = tickets_in(lists) end
    if waiting then return not waiting[ticket] end
    -- A ready job is due. The minute is for a clock that was set back.
    return unpack_time(record, 15) > now + 60000 or mend and (in_doubt or cursor == '0' and reply[3] > 0)
  end

  local entries = scan('HSCAN', PAGE)
  for i = 1, #entries, 2 do
    local id, record = entries[i], entries[i + 1]
    if not is_readable(record) then
      -- That of a running job is rewritten or deleted by its acknowledgement.
      if call('HEXISTS', running, id) == 0 and found('unreadable', id) then set_aside(id, record, stamp) end
    elseif stranded(ticket_of(record, id), record) and found('stranded', id) then
      ticket_again(id, record)
    end
  end
end

local check = ({[jobs] = check_records, [running] = check_running, [payloads] = check_payloads})[key] or check_tickets
check()
if mend then flush_ledger() end
return reply
