-- What a job keeps beside its record: steps, signals, a checkpoint and progress. internal/record
-- describes them.
--
-- They are a hash of the job's own, and count only while its record has FLAG.steps. KEY.steps has
-- the total size of each job's values.
local clock, guard, pack_time, records = require('clock'), require('guard'), require('pack_time'), require('records')
local reader = require('reader')
local call = redis.call
local steps = {}

function steps.key(id) return KEY.steps .. ':' .. id end

-- Returns the value of a field, or false.
function steps.get(id, record, field) return records.has(record, FLAG.steps) and call('HGET', steps.key(id), field) end

-- Whether a job has saved anything but its progress.
function steps.any(id, record)
  return records.has(record, FLAG.steps) and call('HLEN', steps.key(id)) > call('HEXISTS', steps.key(id), STEP.progress)
end

-- Returns when a signal came, in Unix ms, or nil if it has not.
local function signal_time(id, record, field)
  local value = steps.get(id, record, field)
  if value and string.sub(value, 1, 1) == STEP.signal then return records.read_time(value, 2) end
end

-- Returns the name of the signal that came first, or nil. names has a tab between them.
function steps.first_signal(id, record, names)
  local first, earliest = nil, math.huge
  for name in string.gmatch(names, '[^\t]+') do
    local time = signal_time(id, record, STEP.signal .. name)
    if time and time < earliest then first, earliest = name, time end
  end
  return first
end

-- Whether a signal that a job is parked for has come. parked_record names the signals.
function steps.has_signal(id, record, parked_record)
  return steps.first_signal(id, record, records.has(parked_record, FLAG.steps) and records.field(parked_record, FIELD.waits_for) or '')
end

-- Returns the time for a new signal. Each is later than the job's last, so that their order is kept
-- within a millisecond too.
function steps.next_signal_time(id, record)
  local time = clock.now
  if not records.has(record, FLAG.steps) then return time end
  local fields = call('HKEYS', steps.key(id))
  reader.spend((call('HGET', KEY.steps, id) or 0) + #fields * LIMIT.batch_bytes / LIMIT.steps)
  for _, field in ipairs(fields) do
    if string.sub(field, 1, 1) == STEP.signal then time = math.max(time, (signal_time(id, record, field) or 0) + 1) end
  end
  return time
end

function steps.value(kind, until_ms, bytes, at) return kind .. pack_time(at or clock.now) .. pack_time(until_ms) .. bytes end

function steps.clear(id)
  call('UNLINK', steps.key(id))
  call('HDEL', KEY.steps, id)
end

-- Stores a field, and returns the job's record as it is then stored. Past a limit it stores
-- nothing, and returns false and a SAVE refusal.
function steps.set(id, record, field, value)
  local key, had_steps = steps.key(id), records.has(record, FLAG.steps)
  -- Progress does not count towards the size. Only a field with a name counts as a step.
  local size, count = field == STEP.progress and 0 or #value - SIZE.step_head, #field > 1 and 1 or 0
  if had_steps then
    guard.expect(key, 'hash')
    local old = call('HSTRLEN', key, field)
    size = size + (call('HGET', KEY.steps, id) or 0) - (field == STEP.progress and 0 or math.max(old - SIZE.step_head, 0))
    count = (old == 0 and count or 0) + call('HLEN', key) - call('HEXISTS', key, STEP.checkpoint) - call('HEXISTS', key, STEP.progress)
  end
  if count > LIMIT.steps then return false, SAVE.too_many end
  if size > LIMIT.step_bytes then return false, SAVE.too_large end

  call('HSET', KEY.steps, id, string.format('%d', size))
  if not had_steps then
    call('UNLINK', key) -- a script that failed may have left the steps of an earlier job
    record = records.with_flag(record, FLAG.steps)
    call('HSET', KEY.jobs, id, record)
    -- The job's pool thinks it a plain job and would acknowledge it on the fast path. KEY.amended
    -- prevents that.
    if call('HEXISTS', KEY.running, id) == 1 then call('SADD', KEY.amended, id) end
  end
  call('HSET', key, field, value)
  if field ~= STEP.progress then guard.note_growth() end
  return record
end

-- Stores the steps of a job that is restored, as record.PackSteps gives them.
function steps.restore(id, packed)
  local parts, at, size = {}, 1, 0
  while at < #packed do
    local high, middle, low = string.byte(packed, at, at + 2)
    local last = at + 2 + (high * 256 + middle) * 256 + low
    table.insert(parts, string.sub(packed, at + 3, last))
    if #parts % 2 == 0 and parts[#parts - 1] ~= STEP.progress then size = size + #parts[#parts] - SIZE.step_head end
    at = last + 1
  end
  call('HSET', KEY.steps, id, string.format('%d', size))
  call('UNLINK', steps.key(id))
  call('HSET', steps.key(id), unpack(parts))
end

return steps
