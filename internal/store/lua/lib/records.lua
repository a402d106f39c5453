-- Tickets, and the head and the fields of a record. internal/record describes the layout.
--
-- RECORD.x and TICKET.x are the position of the first byte of x.
local pack_time = require('pack_time')
local sub, byte, char = string.sub, string.byte, string.char
local records = {}

local TIME_FIELD_SIZE = 2 + SIZE.time -- a tag, a length and a time

-- Undoes pack_time, for the six bytes from at.
function records.read_time(bytes, at)
  local a, b, c, d, e, f = byte(bytes, at, at + SIZE.time - 1)
  return ((((a * 256 + b) * 256 + c) * 256 + d) * 256 + e) * 256 + f
end

-- The extension of a format 2 record has its flags, its group and its place in that group's line.

-- Returns the position after the group's name, or nil if the record has no extension.
local function after_group(record)
  if not record or byte(record, 1) ~= FORMAT.extended or #record < RECORD.group then return nil end
  local high, low = byte(record, RECORD.group_size, RECORD.group_size + 1)
  return RECORD.group + high * 256 + low
end

local function has_flag(record, flag) return byte(record, RECORD.flags) % (2 * flag) >= flag end

-- The record may be false, or of any format.
function records.has(record, flag) return record and byte(record, 1) == FORMAT.extended and #record >= RECORD.group and has_flag(record, flag) end

-- Returns the position of the debounce part, if the record has a whole one.
function records.debounce_at(record)
  local flags = record and byte(record, RECORD.flags)
  local at = flags and flags % (2 * FLAG.debounced) >= FLAG.debounced and after_group(record)
  return at and at + SIZE.debounce <= #record and at
end

-- Returns the job's group, if it has one. The record may be false.
function records.group(record)
  local at = after_group(record)
  return at and at > RECORD.group and sub(record, RECORD.group, at - 1)
end

-- The next four functions need a record that has an extension.
function records.is_ordered(record) return has_flag(record, FLAG.ordered) end

-- Returns when the job joined its line, or will, in Unix ms. It is 0 if the job has no place yet.
function records.joined(record) return records.read_time(record, RECORD.place) end

function records.set_flag(record, flag, is_set)
  if has_flag(record, flag) == is_set then return record end
  return sub(record, 1, RECORD.flags - 1) .. char(byte(record, RECORD.flags) + (is_set and flag or -flag)) .. sub(record, RECORD.place)
end

function records.with_joined(record, ms, micros)
  local low = micros % 256
  return sub(record, 1, RECORD.place - 1) .. pack_time(ms) .. char((micros - low) / 256, low) .. sub(record, RECORD.birth)
end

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
  return #record >= RECORD.fields and byte(record, 1) <= FORMAT.last
    and string.find(sub(record, RECORD.stamp, RECORD.lane), '^[%w_-]+[.!]$') ~= nil
end

-- Returns record with bytes in place of the size bytes from at.
function records.splice(record, at, size, bytes) return sub(record, 1, at - 1) .. bytes .. sub(record, at + size) end

function records.due(record) return records.read_time(record, RECORD.due) end

-- Returns a new record. The body is the record's bytes from its status on.
function records.new(format, ticket, due, body) return char(format) .. sub(ticket, 1, TICKET.lane) .. pack_time(due) .. body end

function records.with_due(record, due) return records.splice(record, RECORD.due, SIZE.time, pack_time(due)) end
function records.without_attempts(record) return records.splice(record, RECORD.attempts, 2, '\0\0') end

function records.with_status(record, crashes, cause)
  return records.splice(record, RECORD.status, 1, char(cause * STATUS.cause_unit + crashes))
end

-- Returns the position of a record's first field, or nil if its format is newer.
local function fields_at(record)
  if byte(record, 1) == FORMAT.plain then return RECORD.fields end
  local at = after_group(record)
  return at and at + (has_flag(record, FLAG.debounced) and SIZE.debounce or 0)
end

-- Returns the value of the field with a tag, and the position and size of the whole field. If there
-- is none it returns false and the position of the zero byte after the fields, or nothing if they
-- cannot be read.
local function find_field(record, tag)
  local at = fields_at(record)
  while at and at <= #record and byte(record, at) ~= 0 do
    local size, unit, value_at = 0, 1, at + 1
    repeat
      local digit = byte(record, value_at) or 0
      size, unit, value_at = size + digit % 128 * unit, unit * 128, value_at + 1
    until digit < 128
    if byte(record, at) == tag then return sub(record, value_at, value_at + size - 1), at, value_at + size - at end
    at = value_at + size
  end
  if at and at <= #record then return false, at end
end

function records.field(record, tag) return (find_field(record, tag)) end

function records.without_field(record, tag)
  local value, at, size = find_field(record, tag)
  return value and records.splice(record, at, size, '') or record
end

-- Returns the job's first stamp, which identifies it among the jobs that reuse its key.
local function birth_of(record)
  if byte(record, 1) == FORMAT.extended then return sub(record, RECORD.birth, RECORD.group_size - 1) end
  return find_field(record, FIELD.birth) or records.stamp(record)
end

-- Returns the job's origin: its first stamp without its last digit, which a repeat of the call
-- changes.
function records.origin(record) return sub(birth_of(record), 1, TICKET.lane - 2) end

-- Returns the job's revision, which changes whenever the job does. The stamp is not always enough,
-- because a debounced call may take over the ticket of the job that it replaces.
local function revision_of(record)
  local stamp = records.stamp(record)
  return records.has(record, FLAG.debounced) and birth_of(record) ~= stamp and stamp .. birth_of(record) or stamp
end

-- Whether a record was written by an earlier try of the call that has this stamp or ticket.
function records.is_from_same_call(record, stamp)
  local origin = sub(stamp, 1, TICKET.lane - 2)
  return sub(record, RECORD.stamp, RECORD.lane - 2) == origin or records.origin(record) == origin
end

-- Returns the record with a new stamp. A plain job's first stamp moves into a field, to be kept.
function records.with_stamp(record, stamp)
  if byte(record, 1) == FORMAT.plain then
    local birth, at = find_field(record, FIELD.birth)
    if birth == false then record = records.splice(record, at, 0, char(FIELD.birth, #stamp) .. records.stamp(record)) end
  end
  return sub(record, 1, 1) .. stamp .. sub(record, RECORD.lane)
end

-- Returns the record in format 2, with a flag set.
function records.with_flag(record, flag)
  if byte(record, 1) == FORMAT.plain then
    local no_place = string.rep('\0', RECORD.birth - RECORD.flags)
    local extension = no_place .. birth_of(record) .. '\0\0'
    record = char(FORMAT.extended) .. sub(records.splice(records.without_field(record, FIELD.birth), RECORD.flags, 0, extension), 2)
  end
  return records.set_flag(record, flag, true)
end

-- Returns math.huge for a job without a deadline.
function records.deadline(record)
  local at = fields_at(record)
  return at and byte(record, at) == FIELD.deadline and #record >= at + TIME_FIELD_SIZE and records.read_time(record, at + 2) or math.huge
end

-- These two need a record that has a deadline.
function records.with_deadline(record, deadline) return records.splice(record, fields_at(record) + 2, SIZE.time, pack_time(deadline)) end
function records.without_deadline(record) return records.splice(record, fields_at(record), TIME_FIELD_SIZE, '') end

local function first_due_at(record)
  local at = fields_at(record)
  return at and byte(record, at) == FIELD.deadline and at + TIME_FIELD_SIZE or at
end

-- Whether a worker has had the job.
function records.has_run(record)
  local at = first_due_at(record)
  return at and byte(record, at) == FIELD.first_due
end

-- Fixes the first due time of a job that leaves processing with no outcome from its handler. The
-- handler may have done its work, so no reschedule may change its idempotency key.
function records.with_first_due(record)
  local at = first_due_at(record)
  if not at or byte(record, at) == FIELD.first_due then return record end
  return records.splice(record, at, 0, char(FIELD.first_due, SIZE.time) .. sub(record, RECORD.due, RECORD.status - 1))
end

-- Returns the record with a field set. The field goes behind the deadline and the first due time.
function records.with_field(record, tag, value)
  local size, head = #value, char(tag)
  while size >= 128 do
    head = head .. char(128 + size % 128)
    size = math.floor(size / 128)
  end
  record = records.without_field(record, tag)
  return records.splice(record, first_due_at(record) + (records.has_run(record) and TIME_FIELD_SIZE or 0), 0, head .. char(size) .. value)
end

-- Whether the job's last attempt failed. While such a job is scheduled or ready, its ticket is also
-- in KEY.retrying.
function records.has_failed(record)
  local high, low = byte(record, RECORD.attempts, RECORD.attempts + 1)
  return low and high + low > 0 and find_field(record, FIELD.error) and true
end

function records.gathers(record) return records.has(record, FLAG.debounced) and find_field(record, FIELD.gather) and true end

function records.is_dead(record)
  local status = byte(record, RECORD.status)
  return status >= (CAUSE.none + 1) * STATUS.cause_unit and status < CAUSE.waiting * STATUS.cause_unit
end

-- Whether a located job still has the state and revision that a target names. A target that names
-- no state matches any job.
function records.is_as_listed(job, target)
  return not target or (target.state or '') == '' or target.state == job.state and target.revision == revision_of(job.record)
end

-- Returns the id and record of a ticket's job, if the ticket is live and the pool is running the job;
-- otherwise nothing. The ticket alone would not do: after a failover has undone a claim, another
-- pool claims the job with the same ticket.
function records.of_run(ticket, pool)
  local id = records.id_of(ticket)
  local record, owner = redis.call('HGET', KEY.jobs, id), redis.call('HGET', KEY.running, id)
  if records.is_live(ticket, record) and owner and string.sub(owner, 1, #pool + 1) == pool .. ' ' then return id, record end
end

return records
