-- The calls that a job has gathered. internal/record/gather.go describes how they are stored.
--
-- A call never replaces such a job. It joins the calls that wait, in the step STEP.gathered. The
-- job's first run takes those as its STEP.batch, which every retry gets again. Once a run is done,
-- the calls that have come meanwhile make the job's follow-up.
local reader, records, steps = require('reader'), require('records'), require('steps')
local call, sub = redis.call, string.sub
local NUMBER_SIZE = 3
local gather = {}

local function pack_number(n) return string.char(math.floor(n / 65536), math.floor(n / 256) % 256, n % 256) end

-- Returns the value of the calls that wait, or false.
function gather.waiting(id)
  local value = call('HGET', steps.key(id), STEP.gathered)
  reader.spend(value and #value or 0)
  return value
end

function gather.due(value) return records.read_time(value, STEP.until_at) end

-- Returns the value of the calls that wait, with one more; or nil if that call does not fit. old may
-- be false. record is the one that the call would make, whose due time includes its quiet time.
function gather.with_call(old, record, payload, limit)
  local at = records.debounce_at(record)
  local due, most = records.due(record), records.read_time(record, at + DEBOUNCE.most)
  local made = math.max(due - records.read_time(record, at), 1)
  local since, count, earlier = made, 0, ''
  if old then
    local high, middle, low = string.byte(old, SIZE.step_head + 1, SIZE.step_head + NUMBER_SIZE)
    since, count = math.min(made, records.read_time(old, 2)), (high * 256 + middle) * 256 + low
    earlier = sub(old, SIZE.step_head + NUMBER_SIZE + 1)
  end
  local size = #earlier + #payload
  if size > limit then return nil end
  if count + 1 >= LIMIT.gather_calls or size >= limit / 2 then due = made end
  if most > 0 then due = math.min(due, since + most) end
  return steps.value(STEP.gathered, due, pack_number(count + 1) .. earlier .. pack_number(#payload) .. payload, since)
end

function gather.store(id, value)
  call('HSET', KEY.steps, id, '0') -- calls do not count towards the limit of steps
  call('HSET', steps.key(id), STEP.gathered, value)
end

-- Returns the value of a running job's batch, or false if it has no calls.
function gather.take(id)
  local key = steps.key(id)
  local batch = call('HGET', key, STEP.batch)
  local waiting = not batch and gather.waiting(id)
  if not waiting then return batch end
  batch = STEP.batch .. sub(waiting, 2)
  call('HSET', key, STEP.batch, batch)
  call('HDEL', key, STEP.gathered)
  return batch
end

-- Call this once the follow-up is stored. Items then run twice rather than never, if a script fails.
function gather.end_batch(id) call('HDEL', steps.key(id), STEP.batch, STEP.progress) end

return gather
