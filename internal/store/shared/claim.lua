-- The second half of an exchange, and the one way for a job to start.

-- Whether a whole batch is live and has no deadline, without a call for each.
local function all_plain(tickets, records)
  for i = 1, #tickets do
    local record = records[i]
    if not record or (byte(record, 24) or DEADLINE) == DEADLINE or sub(record, 2, 14) ~= sub(tickets[i], 1, 13) then return false end
  end
  return true
end

-- Takes up to want live tickets, urgent ones first. Returns them, their ids and records,
-- the jobs that it buried instead, and whether more may be ready.
local function claim(want, take_suspect, stamp)
  local tickets, ids, records, buried = {}, {}, {}, {}
  local budget = 1000 -- tickets to look at, stale ones included

  local function admit(ticket, id, record)
    local live = is_live(ticket, record)
    if live and now <= deadline_of(record) then
      local at = #tickets + 1
      tickets[at], ids[at], records[at] = ticket, id, record
    elseif live then
      record = with_status(with_stamp(record, stamp), crashes_of(record), EXPIRED)
      bury(id, record)
      note('dead', id, record, 'it could not start by its deadline')
      count('expired', 1)
      buried[#buried + 1] = {id, sub(record, 1, 23)}
    elseif record and not is_readable(record) then
      buried[#buried + 1] = {id, sub(set_aside(id, record, stamp), 1, 23)}
    end
  end

  -- Takes from list until limit are claimed. Returns whether the list may have more.
  local function take(list, limit)
    while #tickets < limit and budget > 0 do
      local n = math.min(limit - #tickets, budget)
      local popped = call('RPOP', list, n)
      if not popped or #popped == 0 then return false end
      budget = budget - #popped
      local fields = {unpack(popped)} -- sized at once, rather than grown
      for i = 1, #popped do fields[i] = sub(popped[i], 14) end
      local found = call('HMGET', jobs, unpack(fields))
      if #tickets == 0 and all_plain(popped, found) then
        tickets, ids, records = popped, fields, found
      else
        for i = 1, #popped do admit(popped[i], fields[i], found[i]) end
      end
      if #popped < n then return false end
    end
    return true
  end

  empty_inbox()
  take(ready_urgent, want)
  if take_suspect then take(suspects, math.min(want, #tickets + 1)) end
  local more = take(ready, want)
  return tickets, ids, records, buried, more
end
