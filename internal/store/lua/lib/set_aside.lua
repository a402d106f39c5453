-- Returns a dead job to enter, whose payload is the whole of an unreadable record.
local clock, ledger, records = require('clock'), require('ledger'), require('records')

return function(id, bytes, stamp)
  local empty = records.new(FORMAT.plain, stamp .. string.char(LANE.plain), clock.now, string.rep('\0', RECORD.fields - RECORD.status + 1))
  local record = records.with_status(empty, 0, CAUSE.unreadable) .. bytes
  ledger.note(OUTCOME.dead, id, record)
  ledger.count('unreadable', 1)
  return {id = id, record = record, to = 'dead'}
end
