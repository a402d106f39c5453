-- Tickets, and the head, deadline and first due time of a record. record.go describes
-- the layout; the rest of a record is never decoded here.
local CRASHED, UNREADABLE, EXPIRED = 3, 5, 6 -- causes of death
local DEADLINE = 68 -- 'D', as the 24th byte of a record

local function id_of(ticket) return sub(ticket, 14) end
local function ticket_of(record, id) return sub(record, 2, 14) .. id end

local function is_live(ticket, record)
  return record and #record >= 24 and sub(record, 2, 14) == sub(ticket, 1, 13)
end

local function is_readable(record)
  return #record >= 24 and byte(record) < 9 and string.find(sub(record, 2, 14), '^[%w_-]+[.!]$') ~= nil
end

local function pack_time(ms)
  local high, low = floor(ms / 16777216), ms % 16777216
  return char(floor(high / 65536), floor(high / 256) % 256, high % 256,
    floor(low / 65536), floor(low / 256) % 256, low % 256)
end

local function unpack_time(s, at)
  local a, b, c, d, e, f = byte(s, at, at + 5)
  return ((((a * 256 + b) * 256 + c) * 256 + d) * 256 + e) * 256 + f
end

local function with_stamp(record, stamp) return sub(record, 1, 1) .. stamp .. sub(record, 14) end
local function with_due(record, due) return sub(record, 1, 14) .. pack_time(due) .. sub(record, 21) end
local function crashes_of(record) return byte(record, 21) % 8 end

local function with_status(record, crashes, cause)
  return sub(record, 1, 20) .. char(cause * 8 + crashes) .. sub(record, 22)
end

local function deadline_of(record)
  return byte(record, 24) == DEADLINE and byte(record) == 1 and #record > 31 and unpack_time(record, 26) or math.huge
end

-- Fixes the first due time of a job that leaves processing with no outcome from its
-- handler. That may have done its work, so no reschedule may change its idempotency key.
local function with_first_due(record)
  local at = byte(record, 24) == DEADLINE and 32 or 24
  if byte(record) ~= 1 or sub(record, at, at) == 'f' then return record end
  return sub(record, 1, at - 1) .. 'f\6' .. sub(record, 15, 20) .. sub(record, at)
end

local function scheduled_for(ticket) return byte(ticket, 13) == URGENT and scheduled_urgent or scheduled end

-- Returns the state of a live ticket, and its score or its owner.
local function state_of(ticket)
  local due = call('ZSCORE', scheduled_for(ticket), ticket)
  if due then return 'scheduled', due end
  local owner = call('HGET', running, id_of(ticket))
  if owner then return 'processing', owner end
  local died = call('ZSCORE', dead, ticket)
  if died then return 'dead', died end
  return 'ready', ''
end
