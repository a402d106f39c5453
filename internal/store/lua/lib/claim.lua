-- The second half of an exchange, and apart from fast/exchange.lua the one way for a job to start.
--
-- Takes up to want live tickets, and stops at the job whose external payload reaches
-- LIMIT.claim_bytes, or whose record spends the script's read budget. Urgent jobs without a group
-- come first. Then the groups take turns, and the remaining jobs without a group count as one
-- group.
--
-- Returns the tickets, ids and records, the runs of the jobs that have a group, the jobs that it
-- found dead instead, and whether more may be ready.
local clock, debounce, enter, lanes = require('clock'), require('debounce'), require('enter'), require('lanes')
local ledger, processing, reader, records = require('ledger'), require('processing'), require('reader'), require('records')
local runs, take_turns = require('runs'), require('take_turns')
local call = redis.call

local function expire(id, record, stamp)
  record = records.with_status(records.with_stamp(record, stamp), records.crashes(record), CAUSE.expired)
  ledger.note(OUTCOME.dead, id, record, TEXT.expired)
  ledger.count('expired', 1)
  return {id = id, record = record, to = 'dead'}
end

return function(want, take_suspect, stamp)
  -- reads_left is how many more tickets the claim may read, stale ones included.
  local claim = {tickets = {}, ids = {}, records = {}, runs = {}, dead = {}, reads_left = LIMIT.move, may_take_suspect = take_suspect}
  local tickets, entering = claim.tickets, {}
  local is_dead = {} -- by id, since an unreadable record may have several tickets
  local bytes, any_external = 0, call('EXISTS', KEY.payloads) == 1

  function claim.has_enough_bytes() return bytes >= LIMIT.claim_bytes end
  function claim.room() return (claim.reads_left <= 0 or reader.is_full() or claim.has_enough_bytes()) and 0 or want - #tickets end

  local function make_dead(job)
    is_dead[job.id] = true
    table.insert(claim.dead, job)
    table.insert(entering, job)
  end

  -- Deals with the record, which may be false, of a stale ticket or entry.
  function claim.reject(id, record)
    if record and not is_dead[id] and not records.is_readable(record) then make_dead(ledger.set_aside(id, record, stamp)) end
  end

  -- Starts a job whose turn it is, unless it has expired or must wait for a run. Returns whether it
  -- did.
  local function start(ticket, id, record)
    if records.has_failed(record) then call('ZREM', KEY.retrying, ticket) end
    local run_before = debounce.run_before(record, id)
    if run_before and call('HEXISTS', KEY.detached, run_before) == 1 then
      -- The end of that run makes the job due again. The due time here is a fallback, in case a
      -- script fails then. The job does not expire meanwhile, because the next debounced call
      -- learns of that run only from a living job.
      table.insert(entering, {id = id, record = records.with_stamp(record, stamp), to = 'scheduled', at = clock.now + LIMIT.follow_up_poll})
    elseif clock.now > records.deadline(record) then
      if not is_dead[id] then make_dead(expire(id, record, stamp)) end
    else
      local at = #tickets + 1
      tickets[at], claim.ids[at], claim.records[at] = ticket, id, record
      if any_external then bytes = bytes + call('HSTRLEN', KEY.payloads, id) end
      if claim.may_take_suspect and records.crashes(record) >= LIMIT.suspect_crashes then claim.may_take_suspect = false end
      return true
    end
    return false
  end

  -- Like start, for a job of a group. The caller stores its run.
  function claim.start_in_group(group, ordered, id, record)
    local ticket = records.ticket(record, id)
    if not start(ticket, id, record) then return false end
    claim.runs[#tickets] = runs.entry(group, ordered, ticket)
    return true
  end

  local function admit(ticket, id, record)
    if not records.is_live(ticket, record) then return claim.reject(id, record) end
    if not records.group(record) then start(ticket, id, record) end -- a job of a group starts only from its line
  end

  -- Claims up to n jobs from a list. Returns whether the list may have more.
  function claim.take(list, n)
    local limit = math.min(#tickets + n, want)
    while #tickets < limit and claim.room() > 0 do
      local asked = math.min(limit - #tickets, claim.reads_left)
      local popped = call('RPOP', list, asked)
      if not popped or #popped == 0 then return false end
      claim.reads_left = claim.reads_left - #popped
      local ids = {}
      for i, ticket in ipairs(popped) do ids[i] = records.id_of(ticket) end
      local stored, surplus = reader.records(ids), {}
      for i, ticket in ipairs(popped) do
        if i > #stored or claim.has_enough_bytes() then table.insert(surplus, 1, ticket) else admit(ticket, ids[i], stored[i]) end
      end
      lanes.make_ready(list, surplus, 'front')
      if #surplus > 0 then return true end
      if #popped < asked then return false end
    end
    return true
  end

  -- Stores what became of the jobs that did not start.
  function claim.settle()
    enter(entering)
    entering = {}
  end

  processing.return_popped()
  claim.take(KEY.ready_urgent, want)
  if claim.may_take_suspect then claim.take(KEY.suspects, 1) end
  local any_groups = call('EXISTS', KEY.group_turns, KEY.group_held, KEY.group_suspects) > 0
  if any_groups then
    claim.settle()
    take_turns(claim)
  end
  claim.more = claim.take(KEY.ready, want)
  claim.settle()
  if any_groups and call('EXISTS', KEY.group_turns) == 1 then
    claim.more = true
    lanes.wake_idle_pools()
  end
  return claim
end
