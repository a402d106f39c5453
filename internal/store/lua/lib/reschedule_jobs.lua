-- Gives jobs a new time: scheduled, ready, dead or (if forced) processing -> scheduled or ready. A
-- dead job starts afresh. A deadline that is not after the new time is dropped, unless the target
-- has `keeps_deadline`. A job no longer waits for a tag or a signal, though its handler may wait
-- again. A job keeps its place in its group's line if it has run, stays due or holds the
-- line, and otherwise joins anew. The history has the change only if it has an actor, since an
-- application may postpone a job at every click.
--
-- A repeat after a lost reply finds its own stamp, and changes nothing. It stops when the script's
-- read budget is spent, and returns a state for each job that the script processed.
local clock, enter, leave, lines = require('clock'), require('enter'), require('leave'), require('lines')
local ledger, locate, reader, records = require('ledger'), require('locate'), require('reader'), require('records')

local function rescheduled(job, due, stamp, keeps_deadline)
  local record, state = job.record, job.state
  if state == STATE.processing then record = records.with_first_due(record) end
  if records.group(record) then
    local keeps_place = state ~= STATE.dead and records.joined(record) <= lines.back() and (due <= clock.now or records.has_run(record))
    if not (keeps_place or job.holds_line) then record = records.with_joined(record, 0, 0) end
  end
  if state == STATE.dead then
    record = records.without_attempts(records.with_status(record, 0, CAUSE.none))
  else
    record = records.with_status(record, records.crashes(record), CAUSE.none)
  end
  if records.has(record, FLAG.after) then record = records.set_flag(records.without_field(record, FIELD.after), FLAG.after, false) end
  if records.has(record, FLAG.steps) then record = records.without_field(record, FIELD.waits_for) end
  if not keeps_deadline and records.deadline(record) <= math.max(due, clock.now) then record = records.without_deadline(record) end
  return records.with_due(records.with_stamp(record, stamp), due)
end

return function(targets, due, force, stamp, actor)
  local leaving, entering, moved = {}, {}, {}

  -- Returns the state that the job was in, or why it is left alone.
  local function reschedule(target)
    if target.is_renamed then return LEFT.renamed end
    local record = reader.record(target.id)
    if not record then return false end
    if not records.is_readable(record) then return LEFT.unreadable end
    if moved[target.id] or records.is_from_same_call(record, stamp) then return STATE.scheduled end

    local job = locate(target.id, record)
    if not records.is_as_listed(job, target) then return false end
    if job.state == STATE.processing and not force then return LEFT.running end
    moved[job.id] = true
    table.insert(leaving, job)
    table.insert(entering, {id = job.id, record = rescheduled(job, due, stamp, target.keeps_deadline), to = 'line', at = due})
    if actor then
      local is_retry = job.state == STATE.dead or due <= clock.now and records.has_run(record)
      ledger.note(is_retry and OUTCOME.retried or OUTCOME.rescheduled, job.id, entering[#entering].record, actor)
    end
    return job.state
  end

  local was = {}
  for i, target in ipairs(targets) do
    was[i] = reschedule(target)
    if reader.is_full() then break end
  end
  leave(leaving)
  enter(entering)
  return was
end
