-- The processing lists of pools, and the way back from them. A ticket in a pool's
-- list is either in detached, or is live and has its id in running.
local SUSPECT_CRASHES = 2

local function list_key(pool, n) return inbox .. ':' .. pool .. ':' .. n end

-- Returns how many lists a value of pools has.
local function count_lists(entry) return tonumber(string.match(entry or '', '^%d+') or 0) end

-- Puts a job that was processing at the front of ready, under a new ticket.
local function put_back(id, record, stamp)
  record = with_first_due(with_stamp(record, stamp))
  call('HSET', jobs, id, record)
  local list = crashes_of(record) >= SUSPECT_CRASHES and suspects or byte(record, 14) == URGENT and ready_urgent or ready
  call('RPUSH', list, ticket_of(record, id))
  if list == ready_urgent then ring() end
end

-- Returns what BRPOPLPUSH took to the front of ready, in its order. A claim goes
-- on to take it; what is left wakes an idle pool.
local function empty_inbox()
  local tickets = call('LPOP', inbox, 1000)
  if tickets and #tickets > 0 then call('RPUSH', ready, unpack(tickets)) end
end
