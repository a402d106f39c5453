-- The debounce part of a record, and what a debounced call does to the job that has its key.
--
-- A call during a run replaces the job, and detaches that run. The new job is its follow-up: it
-- names the run, and no claim starts it while that run is still detached.
local clock, pack_time, records = require('clock'), require('pack_time'), require('records')
local sub, byte = string.sub, string.byte
local NO_RUN = string.rep('\0', TICKET.lane)
local debounce = {}

local function head_of_run(record, at) return sub(record, at + DEBOUNCE.after, at + SIZE.debounce - 1) end

-- Returns the ticket of the run that a job follows or followed, or nil. The record may be false.
function debounce.run_before(record, id)
  local at = records.debounce_at(record)
  return at and byte(record, at + DEBOUNCE.after) ~= 0 and head_of_run(record, at) .. id or nil
end

-- Whether a new job can take over the ticket and the place of an old job.
local function can_take_over(new, old)
  local group = records.group(new)
  return byte(new, RECORD.lane) == byte(old, RECORD.lane) and (group or '') == (records.group(old) or '')
    and (not group or records.is_ordered(new) == records.is_ordered(old))
end

-- Adjusts a job to enter, whose time already includes its quiet time. old is the living job that
-- has the same key, as locate returns it, or nil.
function debounce.apply(job, old)
  local at = records.debounce_at(job.record)
  local quiet, most = records.read_time(job.record, at), records.read_time(job.record, at + DEBOUNCE.most)
  local since, run = math.max(job.at - quiet, 1), NO_RUN
  local old_at = old and records.debounce_at(old.record)
  if old and old.state == STATE.processing then
    run = sub(old.ticket, 1, TICKET.lane)
    old.followed = true
  elseif old_at then
    local first_call = records.read_time(old.record, old_at + DEBOUNCE.since)
    if first_call > 0 and not records.has_run(old.record) then since = math.min(since, first_call) end
    run = head_of_run(old.record, old_at)
  end
  if most > 0 then job.at = math.min(job.at, since + most) end
  job.record = records.with_due(records.splice(job.record, at + DEBOUNCE.since, SIZE.time + #run, pack_time(since) .. run), job.at)

  -- A job that is due keeps its turn. Otherwise frequent calls could keep it at the back of a
  -- backlog for ever.
  local old_is_due = old and (old.state == STATE.ready or old.state == STATE.scheduled and old.score + 0 <= clock.now)
  if old_is_due and job.at <= clock.now and can_take_over(job.record, old.record) then
    if records.group(job.record) then
      job.record = records.splice(job.record, RECORD.place, RECORD.birth - RECORD.place, sub(old.record, RECORD.place, RECORD.birth - 1))
    else
      job.to, job.record = 'same', records.with_stamp(job.record, records.stamp(old.record))
    end
    -- The due time is in the idempotency key, which a receiver may have seen with the old payload.
    if not records.has_run(old.record) then job.record = records.with_due(job.record, records.due(old.record)) end
  end
end

return debounce
