-- Stores a signal for a job, dead or not, and makes the job due if it is parked for that signal. The
-- first signal of a name wins. Returns a SIGNAL, or the SAVE refusal for the limit that the signal
-- would exceed.
local clock, locate, reader, records = require('clock'), require('locate'), require('reader'), require('records')
local reschedule_jobs, steps = require('reschedule_jobs'), require('steps')

return function(id, name, payload, stamp)
  local record = reader.record(id)
  local job = record and records.is_readable(record) and string.byte(record, 1) <= FORMAT.extended and locate(id, record)
  if not job then return SIGNAL.no_job end

  local field = STEP.signal .. name
  local old = steps.get(id, record, field)
  if old and string.sub(old, 1, 1) == STEP.signal then return SIGNAL.duplicate end
  if old and string.sub(old, 1, 1) == STEP.timeout then return SIGNAL.too_late end
  local value = steps.value(STEP.signal, old and records.read_time(old, STEP.until_at) or 0, payload, steps.next_signal_time(id, record))
  local stored, refusal = steps.set(id, record, field, value)
  if not stored then return refusal end

  if job.state == STATE.scheduled and steps.has_signal(id, stored, stored) then reschedule_jobs({{id = id}}, clock.now, false, stamp) end
  return SIGNAL.kept
end
