-- Takes back a pool's jobs and removes the pool: processing -> ready, or dead at the last crash.
--
-- A pool that has renewed its lease since the caller looked is left alone.
local clock, end_detached, enter, guard = require('clock'), require('end_detached'), require('enter'), require('guard')
local leave, ledger, moved_rows, notify = require('leave'), require('ledger'), require('moved_rows'), require('notify')
local processing, reader, records = require('processing'), require('reader'), require('records')
local call, pool, stamp = redis.call, ARG.pool, ARG.stamp

local lease = call('ZSCORE', KEY.leases, pool)
if not ARG.leaving and lease and tonumber(lease) >= clock.now then return REPLY{more = false, moved = false} end

local lists = processing.lists(pool, call('HGET', KEY.pools, pool))
for _, list in ipairs(lists) do guard.expect(list, 'list') end
guard.check_types()
guard.allow_when_full()

-- If the pool wakes up, the missing lease tells it to look for what it has lost.
call('ZREM', KEY.leases, pool)

-- Returns the job to enter for a job whose run has ended with its pool.
local function after_run(id, record)
  if ARG.leaving then
    ledger.note(OUTCOME.released, id, record)
    return processing.put_back(id, record, stamp)
  end
  local crashes = records.crashes(record) + 1
  if crashes < LIMIT.crashes then
    ledger.note(OUTCOME.recovered, id, record)
    return processing.put_back(id, records.with_status(record, crashes, CAUSE.none), stamp)
  end
  ledger.note(OUTCOME.dead, id, record)
  return {id = id, record = records.with_status(records.with_stamp(record, stamp), LIMIT.crashes, CAUSE.crashed), to = 'dead'}
end

local leaving, entering, detached = {}, {}, {}

local function take_back(ticket)
  local id, owner = records.id_of(ticket), call('HGET', KEY.detached, ticket)
  local record = reader.record(id)
  if owner then return table.insert(detached, {ticket = ticket, owner = owner, record = record}) end
  local live = records.is_live(ticket, record)
  if not live and record and records.is_readable(record) then return end -- its record was lost, and the key used again
  table.insert(leaving, {id = id, state = STATE.processing})
  if record then table.insert(entering, live and after_run(id, record) or ledger.set_aside(id, record, stamp)) end
end

processing.return_popped()
local taken, more = 0, false
for _, list in ipairs(lists) do
  local before = taken
  for _, ticket in ipairs(call('LRANGE', list, '0', '-1')) do -- the oldest last, so it ends in front
    more = taken == LIMIT.batch or reader.is_full()
    if more then break end
    take_back(ticket)
    taken = taken + 1
  end
  if taken > before then call('LPOP', list, taken - before) end
  if more then break end
end
leave(leaving)
enter(entering)
end_detached(detached)

if more then
  call('ZADD', KEY.leases, '0', pool) -- so that a mover sees the rest, should this caller die
else
  call('HDEL', KEY.pools, pool)
end
local any_held_back = call('HDEL', KEY.meta, META.held_back, META.token_waiter) > 0
if any_held_back or not ARG.leaving or call('EXISTS', KEY.suspects, KEY.group_suspects) > 0 then notify('pools') end
ledger.flush()
return REPLY{more = more, moved = moved_rows(entering)}
