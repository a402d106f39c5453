-- The second half of an exchange, and the one gate that every job passes to start.

-- is_live for a whole batch, without a call for each.
local function all_live(tickets, records)
  for i = 1, #tickets do
    local record = records[i]
    if not record or #record < 24 or sub(record, 2, 14) ~= sub(tickets[i], 1, 13) then return false end
  end
  return true
end

-- Takes up to want live tickets from ready. Returns them, their ids and records,
-- the jobs that it buried instead, and whether more may be ready.
local function claim(want, take_suspect, stamp)
  local tickets, ids, records, buried = {}, {}, {}, {}
  local budget = 1000 -- tickets to look at, stale ones included

  local function admit(ticket, id, record)
    if is_live(ticket, record) then
      local at = #tickets + 1
      tickets[at], ids[at], records[at] = ticket, id, record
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
      if #tickets == 0 and all_live(popped, found) then
        tickets, ids, records = popped, fields, found
      else
        for i = 1, #popped do admit(popped[i], fields[i], found[i]) end
      end
      if #popped < n then return false end
    end
    return true
  end

  empty_inbox()
  if take_suspect then take(suspects, math.min(want, 1)) end
  local more = take(ready, want)
  return tickets, ids, records, buried, more
end
