-- Stores jobs: absent or dead -> scheduled or ready. The caller has added their kinds.
--
-- Takes their tickets, times and bodies, and by index the options of those that have any. For each
-- job whose key was not free, it returns the job's index and a RECEIPT; the due time and origin of
-- the job that now has the key; and how many outcomes this call had noted before the job. A repeat
-- after a lost reply finds its own stamp, and answers created. It stops when the script's read
-- budget is spent, and also returns how many jobs it processed.
local batch, reader, steps, tags = require('batch'), require('reader'), require('steps'), require('tags')
local clock, debounce, due_time, enter = require('clock'), require('debounce'), require('due_time'), require('enter')
local leave, ledger, locate, records, tidy = require('leave'), require('ledger'), require('locate'), require('records'), require('tidy')
local call, no_options = redis.call, {format = FORMAT.plain}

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

-- Whether a dead job keeps its key from a repeated event. A new job would do the dead one's steps
-- again, or give up its place in the line.
local function keeps_key(dead)
  return records.is_readable(dead.record) and (dead.holds_line or records.field(dead.record, FIELD.unique_for) or steps.any(dead.id, dead.record))
end

return function(tickets, whens, bodies, options)
  local ids = {}
  for i, ticket in ipairs(tickets) do ids[i] = records.id_of(ticket) end
  local leaving, entering, existing, seen = {}, {}, {}, {}

  local function flush()
    leave(leaving)
    for _, job in ipairs(entering) do
      if job.steps then steps.restore(job.id, job.steps) end
    end
    enter(entering)
    leaving, entering = {}, {}
  end

  -- old is the living job that has the key, or nil.
  local function new_job(i, option, old)
    local due = due_time(whens[i])
    local job = {id = ids[i], record = records.new(option.format, tickets[i], due, bodies[i]), to = 'line', at = due}
    if option.debounce then debounce.apply(job, old) end
    if option.deadline_is_delay then job.record = records.with_deadline(job.record, job.at + records.deadline(job.record)) end
    if option.payload ~= '' then job.payload = option.payload end
    if option.dead then job.to, job.at = 'dead', option.died >= 0 and option.died or nil end
    if option.format == FORMAT.extended then
      job.steps = option.steps ~= '' and option.steps
      tags.begin_wait(job)
    end
    return job
  end

  local function answer(i, status, record)
    table.insert(existing, {index = i, status = status, due = records.due(record), origin = records.origin(record), noted = ledger.noted()})
  end

  -- Decides between the ith job and the record that has its key.
  local function resolve_conflict(i, option, old_record)
    if records.is_from_same_call(old_record, tickets[i]) then return answer(i, RECEIPT.created, old_record) end
    local old = locate(ids[i], old_record)
    local lives = old.state ~= STATE.dead and records.is_readable(old_record)
    if (lives or keeps_key(old)) and not (option.replace or option.debounce) then
      local joined = option.format == FORMAT.plain or join_tags(old, records.new(option.format, tickets[i], 0, bodies[i]))
      return answer(i, joined and RECEIPT.duplicate or RECEIPT.tags_refused, old_record)
    end
    local job = new_job(i, option, lives and old or nil)
    if lives and not old.followed then ledger.note(OUTCOME.replaced, job.id, old_record) end
    old.ending = OUTCOME.replaced
    if job.to == 'same' then old.state, old.ticket = 'same', nil end
    table.insert(leaving, old)
    job.payload = job.payload or false
    table.insert(entering, job)
    answer(i, RECEIPT.replaced, job.record)
  end

  local any_taken = call('EXISTS', KEY.taken) == 1

  -- Stores the ith job, whose key has no record, unless a job that is done keeps that key taken.
  local function create(i, option)
    local free_at = any_taken and call('ZSCORE', KEY.taken, ids[i])
    if free_at and free_at + 0 > clock.now and not (option.replace or option.debounce) then
      local origin = string.match(call('GET', KEY.prefix .. TEXT.last_result_key .. ids[i]) or '', '^%S*') -- if its result is kept
      return table.insert(existing, {index = i, status = RECEIPT.taken, due = free_at, origin = origin, noted = 0})
    end
    if free_at and call('ZREM', KEY.taken, ids[i]) == 1 and call('EXISTS', KEY.taken) == 0 then call('HDEL', KEY.meta, META.any_taken) end
    table.insert(entering, new_job(i, option))
  end

  local stored = reader.records(ids)
  for i, old_record in ipairs(stored) do
    if seen[ids[i]] then -- the key comes twice in this batch
      flush()
      old_record = call('HGET', KEY.jobs, ids[i])
    end
    seen[ids[i]] = true
    local option = options[i] or no_options
    if old_record then resolve_conflict(i, option, old_record) else create(i, option) end
  end
  flush()
  if any_taken then tidy() end -- no job may have been stored
  return existing, #stored
end
