-- Stores jobs: absent or dead -> scheduled or ready. The caller has added their kinds.
--
-- Takes their tickets, times and bodies, by index the options of the jobs that have any, and a byte
-- of HOW flags for each job. Returns a row for each job that is refused or whose key was not free:
--
--   index, status  the job's index, and a RECEIPT
--   due, origin    those of the job that now has the key
--   dead           whether that job is dead
--   noted          how many outcomes this call had noted before the job
--
-- A repeat after a lost reply finds its own stamp, and answers created. The function stops when the
-- script's read budget is spent, so it also returns how many jobs it processed.
local batch, reader, steps, tags = require('batch'), require('reader'), require('steps'), require('tags')
local clock, debounce, due_time, enter = require('clock'), require('debounce'), require('due_time'), require('enter')
local leave, ledger, locate, records, tidy = require('leave'), require('ledger'), require('locate'), require('records'), require('tidy')
local admission, gather, reschedule_jobs = require('admission'), require('gather'), require('reschedule_jobs')
local call, no_options = redis.call, {format = FORMAT.plain, gather = 0}

-- Adds the tags of a duplicate to the existing job. Returns false if that job cannot take them.
local function join_tags(job, duplicate)
  local record = string.byte(job.record, 1) > FORMAT.extended and job.record or tags.merged(job.record, duplicate)
  if not record or record == job.record then return record end
  -- The job's pool may think it a plain job and acknowledge it on the fast path. KEY.amended
  -- prevents that.
  if job.state == STATE.processing then call('SADD', KEY.amended, job.id) end
  local writes = batch.new()
  tags.add(writes, {id = job.id, record = record, state = job.state})
  batch.run(writes)
  return call('HSET', KEY.jobs, job.id, record)
end

-- Whether a dead job keeps its key from a repeated event. A new job would do the dead job's steps
-- again, or give up the dead job's place in the line.
local function keeps_key(dead)
  return records.is_readable(dead.record) and (dead.holds_line or records.field(dead.record, FIELD.unique_for) or steps.any(dead.id, dead.record))
end

return function(tickets, whens, bodies, options, hows)
  local ids = {}
  for i, ticket in ipairs(tickets) do ids[i] = records.id_of(ticket) end
  local leaving, entering, existing, seen = {}, {}, {}, {}

  local function flush()
    leave(leaving)
    for _, job in ipairs(entering) do
      if job.steps then steps.restore(job.id, job.steps) end
      if job.gathered then
        steps.clear(job.id) -- a script that failed may have left those of an earlier job
        gather.store(job.id, job.gathered)
      end
    end
    enter(entering)
    leaving, entering = {}, {}
  end

  local function record_of(i, option) return records.new(option.format, tickets[i], due_time(whens[i]), bodies[i]) end

  -- Returns the ith job, for enter. old is the living job that has the key, or nil.
  local function new_job(i, option, old)
    local due = due_time(whens[i])
    local job = {id = ids[i], record = records.new(option.format, tickets[i], due, bodies[i]), to = 'line', at = due}
    if option.gather > 0 then
      job.gathered = gather.with_call(false, job.record, option.payload, option.gather)
      job.at = gather.due(job.gathered)
    end
    if option.debounce then debounce.apply(job, old) end
    if option.deadline_is_delay then job.record = records.with_deadline(job.record, job.at + records.deadline(job.record)) end
    if option.payload ~= '' and not job.gathered then job.payload = option.payload end
    if option.dead then job.to, job.at = 'dead', option.died >= 0 and option.died or nil end
    if option.format == FORMAT.extended then
      job.steps = option.steps ~= '' and option.steps
      tags.begin_wait(job)
    end
    return job
  end

  local function answer(i, status, record)
    local due, origin, dead = records.due(record), records.origin(record), records.is_dead(record)
    table.insert(existing, {index = i, status = status, due = due, origin = origin, dead = dead, noted = ledger.noted()})
  end

  local function refuse(i, status) table.insert(existing, {index = i, status = status, due = 0, origin = '', noted = 0}) end

  -- Adds the ith call to those that the key's job has gathered. A dead job is revived for it.
  local function join_calls(i, option, old)
    local record = record_of(i, option)
    local value = gather.with_call(gather.waiting(old.id), record, option.payload, option.gather)
    if not value then return refuse(i, RECEIPT.no_room) end
    if not join_tags(old, record) then return refuse(i, RECEIPT.tags_refused) end
    gather.store(old.id, value)
    local is_quiet = old.state == STATE.scheduled and old.score + 0 > clock.now and not records.has_run(old.record)
    if is_quiet or old.state == STATE.dead then
      flush()
      reschedule_jobs({{id = old.id}}, gather.due(value), false, records.stamp(record))
    end
    answer(i, RECEIPT.gathered, records.with_due(record, gather.due(value)))
  end

  -- Decides between the ith job and the record that has its key.
  local function resolve_conflict(i, option, old_record)
    if records.is_from_same_call(old_record, tickets[i]) then return answer(i, RECEIPT.created, old_record) end
    local old = locate(ids[i], old_record)
    if option.debounce and records.gathers(old_record) then
      if option.gather > 0 then return join_calls(i, option, old) end
      return refuse(i, RECEIPT.not_gathered)
    end
    local lives = old.state ~= STATE.dead and records.is_readable(old_record)
    if (lives or keeps_key(old)) and not (option.replace or option.debounce) then
      local joined = option.format == FORMAT.plain or join_tags(old, record_of(i, option))
      return answer(i, joined and RECEIPT.duplicate or RECEIPT.tags_refused, old_record)
    end
    local job = new_job(i, option, lives and old or nil)
    if lives and not old.followed then ledger.note(OUTCOME.replaced, job.id, old_record, option.actor) end
    old.ending = OUTCOME.replaced
    if job.to == 'same' then old.state, old.ticket = 'same', nil end
    table.insert(leaving, old)
    job.payload = job.payload or false
    table.insert(entering, job)
    answer(i, RECEIPT.replaced, job.record)
  end

  local any_taken = call('EXISTS', KEY.taken) == 1

  -- Returns whether a job that is done keeps the ith key taken, and until when it does or did.
  local function is_taken(i)
    local free_at = any_taken and call('ZSCORE', KEY.taken, ids[i])
    return free_at and free_at + 0 > clock.now, free_at
  end

  -- Stores the ith job, whose key has no record, unless that key is taken.
  local function create(i, option)
    local taken, free_at = is_taken(i)
    if taken and not (option.replace or option.debounce) then
      -- The origin of the done job is known only if its result is kept.
      local origin = string.match(call('GET', KEY.prefix .. TEXT.last_result_key .. ids[i]) or '', '^%S*')
      return table.insert(existing, {index = i, status = RECEIPT.taken, due = free_at, origin = origin, noted = 0})
    end
    if free_at and call('ZREM', KEY.taken, ids[i]) == 1 and call('EXISTS', KEY.taken) == 0 then call('HDEL', KEY.meta, META.any_taken) end
    local job = new_job(i, option)
    table.insert(entering, job)
    if job.gathered then answer(i, RECEIPT.created, records.with_due(job.record, job.at)) end -- a large call is due at once
  end

  local stored, gathered_calls = reader.records(ids), {}

  local function schedule(i)
    local option, old_record = options[i] or no_options, stored[i]
    -- A gathered call leaves no stamp in the record for its repeat to find. So it leaves a Redis
    -- key, for as long as it may be repeated.
    local call_key = option.gather > 0 and option.repeats_for > 0 and KEY.prefix .. TEXT.call_key .. string.sub(tickets[i], 1, SIZE.origin) .. ids[i]
    if call_key and call('EXISTS', call_key) == 1 then return answer(i, RECEIPT.gathered, record_of(i, option)) end
    if seen[ids[i]] then -- the key comes twice in this batch
      flush()
      old_record = call('HGET', KEY.jobs, ids[i])
    end
    seen[ids[i]] = true
    if old_record then resolve_conflict(i, option, old_record) else create(i, option) end
    local last = existing[#existing]
    if call_key and not (last and last.index == i and last.origin == '') then gathered_calls[call_key] = option.repeats_for end
  end

  local function is_in_use(i) return stored[i] or is_taken(i) end

  -- Whether the ith job would be one more that waits, and so needs room.
  local function adds_job(i)
    local option, record = options[i] or no_options, stored[i]
    if option.dead or seen[ids[i]] then return false end
    if not record then return option.replace or option.debounce or not is_taken(i) end
    return records.is_readable(record) and records.is_dead(record) and (option.replace or option.debounce or not keeps_key(locate(ids[i], record)))
  end

  local admit = admission(ids, hows, #stored, is_in_use, adds_job)
  local count, last = 0, #stored
  for i = 1, #ids do
    local refusal = admit(i, i <= last)
    if not refusal and i > last then break end
    if refusal then refuse(i, refusal) else schedule(i) end
    count = i
    if options[i] and options[i].gather > 0 and reader.is_full() then last = math.min(last, i) end
  end
  flush()
  for call_key, lasts in pairs(gathered_calls) do call('SET', call_key, '', 'PX', lasts) end
  if any_taken or #existing > 0 then tidy() end -- no job may have been stored
  return existing, count
end
