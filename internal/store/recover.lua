-- Returns a pool's jobs and removes the pool: processing -> ready, or dead at the fifth crash.
--
-- ARGV   pool, a fresh stamp, 1 if the pool leaves of its own accord (no crash is counted)
-- Reply  1 if there is more to return, then for each job: id, the head of its record
--
-- A pool that has renewed its lease since the caller looked is left alone.
--include queue record ledger remove processing
local MAX_CRASHES = 5
local pool, stamp, leaving = ARGV[1], ARGV[2], ARGV[3] == '1'

local lease = call('ZSCORE', leases, pool)
if not leaving and lease and tonumber(lease) >= now then return {0} end

local lists = count_lists(call('HGET', pools, pool))
for n = 0, lists - 1 do expect(list_key(pool, n), 'list') end
begin()

-- If the pool wakes up, the missing lease tells it to look for what it has lost.
call('ZREM', leases, pool)

local reply = {0}

local function take_back(ticket)
  if call('HDEL', detached, ticket) == 1 then return end
  local id = id_of(ticket)
  local record = call('HGET', jobs, id)
  local live = is_live(ticket, record)
  if not live and record and is_readable(record) then return end -- its record was lost, and the key used again
  call('HDEL', running, id)
  if not record then return end
  if not live then
    record = set_aside(id, record, stamp)
  elseif leaving then
    put_back(id, record, stamp)
    note('released', id, record)
  elseif crashes_of(record) + 1 < MAX_CRASHES then
    record = with_status(record, crashes_of(record) + 1, 0)
    put_back(id, record, stamp)
    note('recovered', id, record)
  else
    record = with_status(with_stamp(record, stamp), MAX_CRASHES, CRASHED)
    bury(id, record)
    note('dead', id, record)
  end
  reply[#reply + 1] = {id, sub(record, 1, 23)}
end

empty_inbox()
local budget = 500
for n = 0, lists - 1 do
  for _, ticket in ipairs(call('LPOP', list_key(pool, n), budget) or {}) do -- the oldest last, so it ends in front
    take_back(ticket)
    budget = budget - 1
  end
  if budget == 0 then break end
end

if budget == 0 then reply[1] = 1 else call('HDEL', pools, pool) end
if call('HDEL', meta, 'held back', 'token waiter') > 0 or not leaving or call('EXISTS', suspects) == 1 then nudge('pools') end
flush_ledger()
return reply
