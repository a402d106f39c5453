-- Tickets, and the head, deadline and first due time of a record. internal/record
-- describes the layout. The rest of a record is never decoded here.
--
-- RECORD.x and TICKET.x are the position of the first byte of x.
local pack_time = require('pack_time')
local sub, byte, char = string.sub, string.byte, string.char
local records = {}

local TIME_FIELD_SIZE = 2 + SIZE.time -- a tag, a length and a time

function records.id_of(ticket) return sub(ticket, TICKET.id) end
function records.ticket(record, id) return sub(record, RECORD.stamp, RECORD.lane) .. id end
function records.stamp(record) return sub(record, RECORD.stamp, RECORD.lane - 1) end
function records.head(record) return sub(record, 1, RECORD.fields - 1) end
function records.crashes(record) return byte(record, RECORD.status) % STATUS.cause_unit end
function records.cause(record) return math.floor(byte(record, RECORD.status) / STATUS.cause_unit) end

function records.is_live(ticket, record)
  return record and #record >= RECORD.fields and sub(record, RECORD.stamp, RECORD.lane) == sub(ticket, 1, TICKET.lane)
end

function records.is_readable(record)
  return #record >= RECORD.fields and byte(record) <= FORMAT.last
    and string.find(sub(record, RECORD.stamp, RECORD.lane), '^[%w_-]+[.!]$') ~= nil
end

-- Whether a record was written by an earlier try of the call that has this stamp or ticket.
function records.is_from_same_call(record, stamp)
  return sub(record, RECORD.stamp, RECORD.lane - 2) == sub(stamp, 1, TICKET.lane - 2)
end

local function read_time(record, at)
  local a, b, c, d, e, f = byte(record, at, at + SIZE.time - 1)
  return ((((a * 256 + b) * 256 + c) * 256 + d) * 256 + e) * 256 + f
end

-- Returns record with bytes in place of the size bytes from at.
local function splice(record, at, size, bytes) return sub(record, 1, at - 1) .. bytes .. sub(record, at + size) end

function records.due(record) return read_time(record, RECORD.due) end

-- The body is a record from its status on.
function records.new(ticket, due, body) return char(FORMAT.current) .. sub(ticket, 1, TICKET.lane) .. pack_time(due) .. body end

function records.with_stamp(record, stamp) return splice(record, RECORD.stamp, #stamp, stamp) end
function records.with_due(record, due) return splice(record, RECORD.due, SIZE.time, pack_time(due)) end
function records.without_attempts(record) return splice(record, RECORD.attempts, 2, '\0\0') end

function records.with_status(record, crashes, cause)
  return splice(record, RECORD.status, 1, char(cause * STATUS.cause_unit + crashes))
end

-- Returns math.huge for a job without a deadline.
function records.deadline(record)
  local has = byte(record, RECORD.fields) == TAG.deadline and byte(record) == FORMAT.current and #record >= RECORD.fields + TIME_FIELD_SIZE
  return has and read_time(record, RECORD.fields + 2) or math.huge
end

-- These two need a record that has a deadline.
function records.with_deadline(record, deadline) return splice(record, RECORD.fields + 2, SIZE.time, pack_time(deadline)) end
function records.without_deadline(record) return splice(record, RECORD.fields, TIME_FIELD_SIZE, '') end

-- Fixes the first due time of a job that leaves processing with no outcome from its
-- handler. That may have done its work, so no reschedule may change its idempotency key.
function records.with_first_due(record)
  local at = byte(record, RECORD.fields) == TAG.deadline and RECORD.fields + TIME_FIELD_SIZE or RECORD.fields
  if byte(record) ~= FORMAT.current or byte(record, at) == TAG.first_due then return record end
  return splice(record, at, 0, char(TAG.first_due, SIZE.time) .. sub(record, RECORD.due, RECORD.status - 1))
end

return records
