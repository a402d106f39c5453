-- The second half of an exchange, and the one gate that every job passes to start.

-- Takes up to want live tickets from ready. Returns them, their records, the ids
-- and records of jobs that it buried instead, and whether more may be ready.
local function claim(want, take_suspect, stamp)
  local tickets, records, buried = {}, {}, {}
  local budget = 1000 -- tickets to look at, stale ones included

  -- Takes from list until limit are claimed. Returns whether the list may have more.
  local function take(list, limit)
    while #tickets < limit and budget > 0 do
      local n = math.min(limit - #tickets, budget)
      local popped = call('RPOP', list, n)
      if not popped or #popped == 0 then return false end
      budget = budget - #popped
      local ids = {}
      for i = 1, #popped do ids[i] = id_of(popped[i]) end
      local found = call('HMGET', jobs, unpack(ids))
      for i = 1, #popped do
        local record = found[i]
        if is_live(popped[i], record) then
          local at = #tickets + 1
          tickets[at], records[at] = popped[i], record
        elseif record and not is_readable(record) then
          buried[#buried + 1] = {ids[i], sub(set_aside(ids[i], record, stamp), 1, 23)}
        end
      end
      if #popped < n then return false end
    end
    return true
  end

  empty_inbox()
  if take_suspect then take(suspects, math.min(want, 1)) end
  local more = take(ready, want)
  return tickets, records, buried, more
end
