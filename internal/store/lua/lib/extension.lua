-- The extension of a format 2 record: its group, its place in that group's line, and
-- its flags. internal/record describes the layout.
local pack_time, read_time = require('pack_time'), require('read_time')
local sub, byte = string.sub, string.byte
local extension = {}

-- Returns the position after the group's name, or nil if the record has no extension.
local function after_group(record)
  if not record or byte(record, 1) ~= FORMAT.extended or #record < RECORD.group then return nil end
  local high, low = byte(record, RECORD.group_size, RECORD.group_size + 1)
  return RECORD.group + high * 256 + low
end

local function has_flag(record, flag) return byte(record, RECORD.flags) % (2 * flag) >= flag end

-- The record may be false, or of any format.
function extension.has(record, flag) return record and byte(record, 1) == FORMAT.extended and #record >= RECORD.group and has_flag(record, flag) end

-- Returns the position of the record's first field, or nil if it has no extension.
function extension.after(record)
  local at = after_group(record)
  return at and at + (has_flag(record, FLAG.debounced) and SIZE.debounce or 0)
end

-- Returns the position of the debounce part, if the record has a whole one.
function extension.debounce_at(record)
  local flags = record and byte(record, RECORD.flags)
  local at = flags and flags % (2 * FLAG.debounced) >= FLAG.debounced and after_group(record)
  return at and at + SIZE.debounce <= #record and at
end

-- Returns the job's group, if it has one. The record may be false.
function extension.group(record)
  local at = after_group(record)
  return at and at > RECORD.group and sub(record, RECORD.group, at - 1)
end

-- The rest need a record that has an extension.
function extension.is_ordered(record) return has_flag(record, FLAG.ordered) end

-- Returns when the job joined its line, or will, in Unix ms. It is 0 if the job has no place yet.
function extension.joined(record) return read_time(record, RECORD.place) end

function extension.with_flag(record, flag, is_set)
  if has_flag(record, flag) == is_set then return record end
  return sub(record, 1, RECORD.flags - 1) .. string.char(byte(record, RECORD.flags) + (is_set and flag or -flag)) .. sub(record, RECORD.place)
end

function extension.with_joined(record, ms, micros)
  local low = micros % 256
  return sub(record, 1, RECORD.place - 1) .. pack_time(ms) .. string.char((micros - low) / 256, low) .. sub(record, RECORD.birth)
end

return extension
