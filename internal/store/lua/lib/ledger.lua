-- Counters and history. Nothing is written before ledger.flush.
local add_history, clock, pack_outcome, pack_time = require('add_history'), require('clock'), require('pack_outcome'), require('pack_time')
local records = require('records')
local call = redis.call
local ledger, counts, noted, names = {}, {}, {}, OUTCOMES.names

function ledger.count(name, n) counts[name] = (counts[name] or 0) + n end

function ledger.counted(name) return counts[name] or 0 end

-- Notes and counts an OUTCOME that involves no handler. The text is a reason, or who made the change.
function ledger.note(outcome, id, record, text)
  ledger.count(names[outcome], 1)
  local due = #record >= RECORD.fields and string.sub(record, RECORD.due, RECORD.status - 1) or pack_time(clock.now)
  local origin = records.origin(record)
  if #origin ~= SIZE.origin then origin = string.rep(' ', SIZE.origin) end -- the record is damaged
  table.insert(noted, pack_outcome(outcome, id, due, origin, text or ''))
end

function ledger.noted() return #noted end

-- Writes the outcomes that a pool has packed itself.
function ledger.add_packed(n, packed, pool, statuses)
  add_history(call('HGET', KEY.meta, META.keep_history), n, packed, pool, statuses)
end

function ledger.flush()
  if #noted > 0 then ledger.add_packed(#noted, table.concat(noted), '', '') end
  for name, n in pairs(counts) do call('HINCRBY', KEY.meta, META.total .. name, n) end
end

-- Sets an unreadable record aside: returns a dead job to enter, whose payload is the whole of that
-- record.
function ledger.set_aside(id, bytes, stamp)
  local empty = records.new(FORMAT.plain, stamp .. string.char(LANE.plain), clock.now, string.rep('\0', RECORD.fields - RECORD.status + 1))
  local record = records.with_status(empty, 0, CAUSE.unreadable) .. bytes
  ledger.note(OUTCOME.dead, id, record)
  ledger.count('unreadable', 1)
  return {id = id, record = record, to = 'dead'}
end

return ledger
