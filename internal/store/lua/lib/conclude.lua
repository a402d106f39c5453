-- The side effects of jobs ending: their steps are deleted, their tags count them, and whoever
-- awaits them is notified.
--
-- Each job has an id, a record and its `ending`, which is an OUTCOME. Unless the ending is dead,
-- the job has been deleted. A job that is done may have a `result`, with how long to keep it in
-- `keep_result`, and has `taken_for` if its key stays taken. If the job was dead before, its
-- `state` says so. With `keeps_steps`, its follow-up takes over its steps.
local batch, clock, digits, guard = require('batch'), require('clock'), require('digits'), require('guard')
local ledger, records, steps, tags = require('ledger'), require('records'), require('steps'), require('tags')
local call, names = redis.call, OUTCOMES.names

local function count_in_tags(job, writes, counted, changed)
  local was_dead = job.state == STATE.dead
  -- A dead job is counted by its entry in tag:jobs. Once the job is trimmed or replaced, a counter
  -- counts it instead.
  local counter = job.ending == OUTCOME.done and names[OUTCOME.done] or job.ending == OUTCOME.cancelled and names[OUTCOME.cancelled]
    or was_dead and names[OUTCOME.dead]
  for tag in tags.of(job.record) do
    batch.add(writes, 'ZREM', KEY.tag_jobs, tag .. tags.pending .. job.id)
    if job.ending == OUTCOME.dead then batch.add(writes, 'ZADD', KEY.tag_jobs, '0', tag .. tags.dead .. job.id) end
    if counter then counted[tag .. '\0' .. counter] = (counted[tag .. '\0' .. counter] or 0) + 1 end
    changed[tag] = false
  end
end

local function tell_waiters(job, any_awaited)
  local origin = records.origin(job.record)
  local is_awaited = any_awaited and call('ZREM', KEY.awaited, origin .. job.id) == 1
  local result = job.result
  if result and guard.is_past_margin() then
    result = TEXT.dropped_result
    ledger.count(TEXT.dropped_results, 1)
  end
  local is_stored = is_awaited or result and result ~= TEXT.dropped_result
  if is_stored then
    call('SET', KEY.prefix .. TEXT.result_key .. origin .. job.id, string.char(job.ending) .. (result or ''), 'PX', job.keep_result or LIMIT.keep_outcome)
  end
  -- This key tells a duplicate that there was a result, even after the result has expired.
  if result and (is_stored or job.taken_for) then
    local lasts = digits(math.max(job.keep_result + 0, job.taken_for or 0))
    call('SET', KEY.prefix .. TEXT.last_result_key .. job.id, origin .. ' ' .. digits(clock.now), 'PX', lasts)
  end
  if is_awaited then redis.pcall('PUBLISH', string.match(KEYS[1], '^[^{]*') .. TEXT.results_channel, origin) end
end

return function(jobs)
  if #jobs == 0 then return end
  local any_awaited, writes, counted, changed = call('EXISTS', KEY.awaited) == 1, batch.new(), {}, {}
  for _, job in ipairs(jobs) do
    if job.ending ~= OUTCOME.dead and not job.keeps_steps and records.has(job.record, FLAG.steps) then steps.clear(job.id) end
    if job.ending == OUTCOME.dead then tags.leave(writes, job) end -- it may have expired without leaving its state
    if records.has(job.record, FLAG.tags) then count_in_tags(job, writes, counted, changed) end
    if (any_awaited or job.result) and job.state ~= STATE.dead then tell_waiters(job, any_awaited) end
  end
  batch.run(writes)
  for field, n in pairs(counted) do call('HINCRBY', KEY.tag_counts, field, n) end
  tags.changed(changed)
end
