-- The one way out: takes jobs from their state, for good or to enter another.
--
-- Each job has an id and a state, and a ticket if it is scheduled or dead. It may also have:
--
--   delete     its record and payload go too
--   owner      it is processing, and its handler goes on. The run is detached under its ticket,
--              and its outcome will not touch the job
--   interrupt  that handler is asked to stop
--
-- A ready job's ticket stays in its list, stale, until a claim drops it.
local batch, lanes, notify, tidy = require('batch'), require('lanes'), require('notify'), require('tidy')

return function(jobs)
  local writes, deleted, interrupted = batch.new(), false, false
  local jobs_key, payloads, running = KEY.jobs, KEY.payloads, KEY.running
  for _, job in ipairs(jobs) do
    if job.state == STATE.scheduled then
      batch.add(writes, 'ZREM', lanes.of(job.ticket).scheduled, job.ticket)
    elseif job.state == STATE.dead then
      batch.add(writes, 'ZREM', KEY.dead, job.ticket)
    elseif job.state == STATE.processing then
      batch.add(writes, 'HDEL', running, job.id)
      if job.owner then
        batch.add(writes, 'HSET', KEY.detached, job.ticket, (job.interrupt and OWNER.interrupt or '') .. job.owner)
        interrupted = interrupted or job.interrupt
      end
    end
    if job.delete then
      batch.add(writes, 'HDEL', jobs_key, job.id)
      batch.add(writes, 'HDEL', payloads, job.id)
      deleted = true
    end
  end
  batch.run(writes)
  if deleted then tidy() end
  if interrupted then notify('pools') end
end
