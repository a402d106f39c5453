-- The second half of an exchange, and the one way for a job to start.
--
-- Takes up to want live tickets, urgent ones first, and stops at the one whose payload apart reaches LIMIT.claim_bytes.
-- Returns their tickets, ids and records,
-- the jobs that it found dead instead, and whether more may be ready.
local clock, enter, ledger = require('clock'), require('enter'), require('ledger')
local make_ready, processing, records, set_aside = require('make_ready'), require('processing'), require('records'), require('set_aside')
local call = redis.call

local function expire(id, record, stamp)
  record = records.with_status(records.with_stamp(record, stamp), records.crashes(record), CAUSE.expired)
  ledger.note(OUTCOME.dead, id, record, TEXT.expired)
  ledger.count('expired', 1)
  return {id = id, record = record, to = 'dead'}
end

return function(want, take_suspect, stamp)
  local claimed = {tickets = {}, ids = {}, records = {}, dead = {}}
  local budget = 1000 -- tickets to look at, stale ones included
  local is_dead = {}  -- by id, since an unreadable record may have several tickets
  local bytes, any_apart = 0, call('EXISTS', KEY.payloads) == 1

  local function admit(ticket, id, record)
    local live = records.is_live(ticket, record)
    if live and clock.now <= records.deadline(record) then
      local at = #claimed.tickets + 1
      claimed.tickets[at], claimed.ids[at], claimed.records[at] = ticket, id, record
      if any_apart then bytes = bytes + call('HSTRLEN', KEY.payloads, id) end
    elseif not is_dead[id] and (live or record and not records.is_readable(record)) then
      is_dead[id] = true
      table.insert(claimed.dead, (live and expire or set_aside)(id, record, stamp))
    end
  end

  -- Takes from list until limit are claimed. Returns whether the list may have more.
  local function take(list, limit)
    while #claimed.tickets < limit and budget > 0 and bytes < LIMIT.claim_bytes do
      local n = math.min(limit - #claimed.tickets, budget)
      local popped = call('RPOP', list, n)
      if not popped or #popped == 0 then return false end
      budget = budget - #popped
      local ids = {}
      for i, ticket in ipairs(popped) do ids[i] = records.id_of(ticket) end
      local surplus = {}
      for i, record in ipairs(call('HMGET', KEY.jobs, unpack(ids))) do
        if bytes < LIMIT.claim_bytes then admit(popped[i], ids[i], record) else table.insert(surplus, 1, popped[i]) end
      end
      make_ready(list, surplus, 'front')
      if #surplus > 0 then return true end
      if #popped < n then return false end
    end
    return true
  end

  processing.return_popped()
  take(KEY.ready_urgent, want)
  if take_suspect then take(KEY.suspects, math.min(want, #claimed.tickets + 1)) end
  claimed.more = take(KEY.ready, want)
  enter(claimed.dead)
  return claimed
end
