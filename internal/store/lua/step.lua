-- A run's call to save a step, a checkpoint, or that it sleeps or waits. Only the run that has the
-- job's live ticket may save.
--
-- A wait is decided here, once: by a signal that has come, or by its time having passed.
local clock, due_time, guard, records = require('clock'), require('due_time'), require('guard'), require('records')
local steps = require('steps')
local kind, field = ARG.type, ARG.field

guard.check_types()
local id, record = records.of_run(ARG.ticket, ARG.pool)
if not id then return REPLY{refusal = SAVE.lost, value = false} end

local value
if kind == STEP.wait_any then
  local old = steps.get(id, record, field)
  local until_ms = old and records.read_time(old, STEP.until_at) or due_time(ARG.when)
  local first = steps.first_signal(id, record, ARG.value) or until_ms <= clock.now and ''
  local is_decided = old and string.sub(old, 1, 1) ~= kind
  value = is_decided and old or steps.value(first and STEP.first or kind, until_ms, first or ARG.value)
elseif kind == STEP.wait or kind == STEP.sleep then
  local old = steps.get(id, record, field)
  local is_decided = old and string.sub(old, 1, 1) ~= STEP.wait
  local until_ms = old and records.read_time(old, STEP.until_at) or due_time(ARG.when)
  local times_out = kind == STEP.wait and until_ms <= clock.now
  if is_decided or old and not times_out then
    guard.touch()
    return REPLY{refusal = false, value = old}
  end
  value = steps.value(times_out and STEP.timeout or kind, until_ms, '')
else
  value = steps.value(kind, 0, ARG.value)
end

guard.allow_when_full() -- or a full Redis would have the step done again and again
local stored, refusal = steps.set(id, record, field, value)
if not stored then return REPLY{refusal = refusal, value = false} end
if kind == STEP.value or kind == STEP.checkpoint then
  local reset = records.without_field(records.without_attempts(records.with_status(stored, 0, CAUSE.none)), FIELD.error)
  if reset ~= stored then redis.call('HSET', KEY.jobs, id, reset) end
  value = string.sub(value, 1, SIZE.step_head)
end
return REPLY{refusal = false, value = value}
