-- The one way out: takes jobs from their state, for good or to enter another.
--
-- Each job has an id and a state, a ticket if it is scheduled or dead, and a record if it is scheduled or ready. It may also have:
--
--   delete     its record and payload go too
--   owner      it is processing, and its handler goes on. The run is detached under its ticket,
--              and its outcome will not touch the job
--   interrupt  that handler is asked to stop
--   followed   a debounced job follows that run
--
-- A ready job's ticket stays in its list, stale, until a claim drops it.
local batch, lanes, notify, tidy = require('batch'), require('lanes'), require('notify'), require('tidy')
local extension, lines, runs, turns = require('extension'), require('lines'), require('runs'), require('turns')

return function(jobs)
  local writes, deleted, interrupted, ended, woken = batch.new(), {}, false, {}, {}
  local running = KEY.running
  for _, job in ipairs(jobs) do
    if job.state == STATE.scheduled then
      batch.add(writes, 'ZREM', lanes.of(job.ticket).scheduled, job.ticket)
    elseif job.state == STATE.dead then
      batch.add(writes, 'ZREM', KEY.dead, job.ticket)
    elseif job.state == STATE.processing then
      if job.owner then
        batch.add(writes, 'HDEL', running, job.id)
        batch.add(writes, 'HSET', KEY.detached, job.ticket, (job.interrupt and OWNER.interrupt or job.followed and OWNER.followed or '') .. job.owner)
        interrupted = interrupted or job.interrupt
      else
        ended[#ended + 1] = job.id
      end
    end
    local group = job.record and job.state ~= STATE.dead and extension.group(job.record)
    if group then
      lines.remove(writes, group, job.record, job.id)
      if extension.joined(job.record) <= lines.back() then table.insert(woken, group) end -- it may have held others back
    end
    if job.delete then deleted[#deleted + 1] = job.id end
  end
  if #ended > 0 then
    if runs.any() then runs.release(redis.call('HMGET', running, unpack(ended))) end
    redis.call('HDEL', running, unpack(ended))
  end
  batch.run(writes)
  turns.give(woken)
  if #deleted > 0 then
    redis.call('HDEL', KEY.jobs, unpack(deleted))
    redis.call('HDEL', KEY.payloads, unpack(deleted))
    tidy()
  end
  if interrupted then notify('pools') end
end
