-- The first half of an exchange. Returns an ACK status for each acknowledgement, or '' if all were
-- applied. The order is: the whole claims, the other jobs that are done, then all other outcomes.
--
-- An acknowledgement needs its ticket in the pool's list, so one that is repeated
-- or comes too late is refused.
local clock, digits, due_time = require('clock'), require('digits'), require('due_time')
local end_detached, enter, guard, leave = require('end_detached'), require('enter'), require('guard'), require('leave')
local ledger, processing, reader, records = require('ledger'), require('processing'), require('reader'), require('records')
local gather, steps, tags = require('gather'), require('steps'), require('tags')
local call = redis.call

-- Returns the job to enter for an outcome other than done, or nil if its record is gone. stored is
-- the job's record in Redis, if the queue has any steps, tags or awaited jobs.
local function job_to_enter(ack, id, stored)
  if ack.outcome == OUTCOME.released then
    local record = stored or call('HGET', KEY.jobs, id)
    if records.is_live(ack.ticket, record) then return processing.put_back(id, record, ARG.stamp) end
    return record and ledger.set_aside(id, record, ARG.stamp)
  end
  -- The pool has written the record from its copy, and steps, a signal or tags may have come since.
  local record = ack.record
  if ack.outcome ~= OUTCOME.again and records.has(stored, FLAG.steps) then record = records.with_flag(record, FLAG.steps) end
  if records.has(stored, FLAG.tags) then record = tags.merged(record, stored) or record end
  if ack.grows then guard.note_growth() end
  if ack.outcome == OUTCOME.dead then return {id = id, record = record, to = 'dead'} end

  local job = {id = id, record = record, to = 'line', at = due_time(ack.when)}
  if ack.outcome == OUTCOME.parked and steps.has_signal(id, stored, record) then job.at = clock.now end
  -- A job that is put off keeps the due time in its record, to tell how long that has gone on.
  if ack.outcome ~= OUTCOME.put_off then job.record = records.with_due(record, job.at) end
  if ack.outcome == OUTCOME.again then job.payload = ack.payload ~= '' and ack.payload end
  return job
end

-- Gives a leaving job the result of its run, if that is to be kept. conclude.lua stores it.
local function keep_result(job, ack)
  if ack.keep_result == '' then return end
  job.record = job.record or call('HGET', KEY.jobs, job.id)
  job.ending, job.result, job.keep_result = OUTCOME.done, ack.result, ack.keep_result
end

-- Keeps the key of a done job taken, for UniqueFor.
local function keep_key_taken(job, ack)
  job.taken_for = due_time(ack.when) - clock.now
  call('HSET', KEY.meta, META.any_taken, '1')
  call('ZADD', KEY.taken, digits(due_time(ack.when)), job.id)
  call('PERSIST', KEY.taken) -- see remove.lua
  -- A duplicate must not await the result of an earlier job with this key.
  if ack.keep_result == '' then call('DEL', KEY.prefix .. TEXT.last_result_key .. job.id) end
end

return function()
  local whole_ids, done_lists, done_tickets, others = ARG.whole_ids, ARG.done_lists, ARG.done_tickets, ARG.others
  local n = #whole_ids + #done_tickets + #others
  if n == 0 then return '' end
  local any_detached = call('EXISTS', KEY.detached) == 1
  local statuses, leaving, entering, detached, followed, names = {}, {}, {}, {}, 0, OUTCOMES.names

  -- Takes a ticket out of its list, and returns whether its outcome applies to the job. A list of
  -- the wrong type counts as not having the ticket.
  local function take_ticket(list, ticket, is_done, gathers)
    local owner, status = any_detached and call('HGET', KEY.detached, ticket), ACK.applied
    if (owner or gathers) and reader.is_full() then
      table.insert(statuses, ACK.resend)
      return false
    elseif redis.pcall('LREM', processing.list(ARG.pool, list), '-1', ticket) ~= 1 then
      table.insert(statuses, ACK.refused)
      return false
    end
    if owner then
      table.insert(detached, {ticket = ticket, owner = owner, record = reader.record(records.id_of(ticket))})
      -- A run that a debounced job follows still counts, if it is done.
      if is_done and string.sub(owner, 1, 1) == OWNER.followed then followed = followed + 1 else status = ACK.detached end
    end
    table.insert(statuses, status)
    return not owner
  end

  local done, any_side_data = 0, call('EXISTS', KEY.steps, KEY.tag_jobs, KEY.awaited) > 0
  local put_off -- the last job that was put off; it tells a diagnosis that such jobs exist

  local function finish(id)
    local job = {id = id, state = STATE.processing, delete = true}
    if any_side_data then job.record, job.ending = call('HGET', KEY.jobs, id), OUTCOME.done end
    done = done + 1
    leaving[#leaving + 1] = job
    return job
  end

  -- Makes the follow-up of a done job that gathers, if calls have come since it took its batch.
  local with_follow_up = {}
  local function follow_up(job, ack)
    local waiting = gather.waiting(job.id)
    if not waiting then return end
    local due = math.max(gather.due(waiting), due_time(ack.when), clock.now)
    job.delete, job.keeps_steps = false, true
    table.insert(entering, {id = job.id, record = records.with_due(tags.merged(ack.record, job.record) or ack.record, due), to = 'line', at = due})
    table.insert(with_follow_up, job.id)
  end

  -- A claim whose jobs are all done is acknowledged whole, if its list is still as it was claimed.
  local first = 1
  for _, claim in ipairs(ARG.whole_claims) do
    local list = processing.list(ARG.pool, claim.list)
    local intact = not any_detached and redis.pcall('LLEN', list) == claim.size and call('LINDEX', list, '0') == claim.newest
    if intact then
      call('DEL', list)
      for i = first, first + claim.size - 1 do finish(whole_ids[i]) end
    end
    table.insert(statuses, string.rep(intact and ACK.applied or ACK.resend, claim.size))
    first = first + claim.size
  end
  for i, ticket in ipairs(done_tickets) do
    if take_ticket(done_lists[i], ticket, true) then finish(records.id_of(ticket)) end
  end
  for _, ack in ipairs(others) do
    local id, is_done = records.id_of(ack.ticket), ack.outcome == OUTCOME.done
    local gathers = is_done and ack.record ~= ''
    local applies = take_ticket(ack.list, ack.ticket, is_done, gathers)
    if applies and is_done then
      local job = finish(id)
      keep_result(job, ack)
      if gathers then follow_up(job, ack) elseif ack.when ~= '' then keep_key_taken(job, ack) end
    elseif applies then
      local job = {id = id, state = STATE.processing, record = any_side_data and call('HGET', KEY.jobs, id)}
      if ack.outcome == OUTCOME.again then job.ending = OUTCOME.done end
      keep_result(job, ack)
      table.insert(leaving, job)
      entering[#entering + 1] = job_to_enter(ack, id, job.record) or nil
      if ack.outcome == OUTCOME.put_off then put_off = id end
      ledger.count(names[ack.outcome == OUTCOME.again and OUTCOME.done or ack.outcome], 1)
    end
  end
  leave(leaving)
  enter(entering)
  for _, id in ipairs(with_follow_up) do gather.end_batch(id) end
  end_detached(detached)
  if put_off then call('HSET', KEY.meta, META.last_put_off, digits(clock.now) .. ' ' .. put_off) end
  if done + followed > 0 then ledger.count(names[OUTCOME.done], done + followed) end

  statuses = table.concat(statuses)
  if #leaving + followed == n then statuses = '' end
  if #leaving + #detached > 0 then ledger.add_packed(n, ARG.history, ARG.pool, statuses) end
  return statuses
end
