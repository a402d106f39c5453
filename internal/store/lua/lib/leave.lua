-- The only way for jobs to leave a state: takes jobs from their state, for good or to enter
-- another.
--
-- Each job has an id and a state, and unless its run has ended, a ticket and a record. It may also
-- have:
--
--   delete     its record and payload go too
--   owner      it is processing, and its handler goes on. The run is detached under its ticket,
--              and its outcome will not touch the job
--   interrupt  that handler is asked to stop
--   ending     the OUTCOME with which it ends for good: see conclude.lua, which needs its record
--   followed   a debounced job follows that run
--
-- A job whose state is 'same' only ends: the next job of its key takes over its ticket.
-- A ready job's ticket stays in its list, stale, until a claim drops it.
--
-- The order of the writes matters if the script fails between two. A job leaves its group's line
-- first, or it would look ready. Its record is deleted before its steps, or it would run again
-- without them.
local batch, conclude, lanes, lines = require('batch'), require('conclude'), require('lanes'), require('lines')
local notify, records, runs, tags = require('notify'), require('records'), require('runs'), require('tags')
local tidy, turns = require('tidy'), require('turns')

return function(jobs)
  local writes, deleted, interrupted, ended, woken = batch.new(), {}, false, {}, {}
  local running, ending, any_amended = KEY.running, {}, #jobs > 0 and redis.call('EXISTS', KEY.amended) == 1
  local from_lines, any_spared = batch.new(), nil
  for _, job in ipairs(jobs) do
    if job.state == STATE.scheduled then
      batch.add(writes, 'ZREM', lanes.of(job.ticket).scheduled, job.ticket)
    elseif job.state == STATE.dead then
      batch.add(writes, 'ZREM', KEY.dead, job.ticket)
      if any_spared == nil then any_spared = redis.call('EXISTS', KEY.dead_spared) == 1 end
      if any_spared then batch.add(writes, 'ZREM', KEY.dead_spared, job.ticket) end
    elseif job.state == STATE.processing then
      if any_amended then batch.add(writes, 'SREM', KEY.amended, job.id) end
      if job.owner then
        batch.add(writes, 'HSET', KEY.detached, job.ticket, (job.interrupt and OWNER.interrupt or job.followed and OWNER.followed or '') .. job.owner)
        batch.add(writes, 'HDEL', running, job.id)
        interrupted = interrupted or job.interrupt
      else
        ended[#ended + 1] = job.id
      end
    end
    if job.record then tags.leave(writes, job) end
    if job.record and job.state ~= STATE.processing and job.state ~= STATE.dead and records.has_failed(job.record) then
      batch.add(writes, 'ZREM', KEY.retrying, records.ticket(job.record, job.id))
    end
    if job.record and job.ending then ending[#ending + 1] = job end
    local group = job.ticket and (job.state ~= STATE.dead or job.holds_line) and records.group(job.record)
    if group then
      lines.remove(from_lines, group, job.record, job.id)
      if records.joined(job.record) <= lines.back() then table.insert(woken, group) end -- it may have blocked other jobs
    end
    if job.delete then deleted[#deleted + 1] = job.id end
  end
  if #ended > 0 then
    if runs.any() then runs.release(redis.call('HMGET', running, unpack(ended))) end
    redis.call('HDEL', running, unpack(ended))
  end
  if any_spared then redis.call('HDEL', KEY.meta, META.dead_skipped) end -- see trim_dead in sweep.lua
  batch.run(from_lines)
  batch.run(writes)
  turns.give(woken)
  if #deleted > 0 then
    redis.call('HDEL', KEY.jobs, unpack(deleted))
    redis.call('HDEL', KEY.payloads, unpack(deleted))
    tidy()
  end
  conclude(ending)
  if interrupted then notify('pools') end
end
