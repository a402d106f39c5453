-- Applies rows of an outbox in their order, each once, until the script's read budget is spent.
-- outbox.go has the rules.
local cancel_jobs, clock, digits, due_time = require('cancel_jobs'), require('clock'), require('digits'), require('due_time')
local guard, ledger, reader, records = require('guard'), require('ledger'), require('reader'), require('records')
local recent_cancels, reschedule_jobs, schedule_jobs = require('recent_cancels'), require('reschedule_jobs'), require('schedule_jobs')
local is_renamed, signal_job, tags = require('is_renamed'), require('signal_job'), require('tags')
local call, key, rows = redis.call, KEY.forwarded, ARG.rows

guard.check_types()
if clock.now > ARG.deadline then return REPLY{count = 0, stop = false, refused = false} end
if not ARG.needs_memory then guard.allow_when_full() end
-- If the rows need memory, this is the first write, and a full Redis refuses it.
call('SET', KEY.outbox, '', 'PX', LIMIT.keep_marks)

local function stamp_of(row) return string.sub(row.ticket, 1, TICKET.lane - 1) end

-- Each function applies a chunk of rows that have the same op, and returns how many it processed. A
-- row also serves as its job's options, and gets a `refusal` if it cannot be applied.
local apply = {}
local stop = false -- the RECEIPT that says why the next row is left to the caller
local refusals = {[RECEIPT.tags_refused] = SAVE.tags_refused, [RECEIPT.no_room] = SAVE.no_room, [RECEIPT.not_gathered] = SAVE.not_gathered}

apply[OP.mark] = function() return 1 end

apply[OP.schedule] = function(chunk)
  local tickets, whens, bodies, kinds = {}, {}, {}, {}
  for i, row in ipairs(chunk) do tickets[i], whens[i], bodies[i], kinds[i] = row.ticket, row.when, row.body, row.kind end
  call('SADD', KEY.kinds, unpack(kinds))
  local how = string.char(HOW.follows + HOW.located + (chunk[1].existing and HOW.existing or 0)) -- a row with `existing` comes alone
  local taken, count = schedule_jobs(tickets, whens, bodies, chunk, string.rep(how, #chunk))
  for _, job in ipairs(taken) do
    if job.status == RECEIPT.full or job.status == RECEIPT.renamed then
      stop = job.status
      return job.index - 1
    end
    chunk[job.index].refusal = refusals[job.status]
  end
  return count
end

apply[OP.cancel] = function(chunk)
  local ids, options = {}, {}
  for i, row in ipairs(chunk) do ids[i], options[i] = records.id_of(row.ticket), {interrupt = row.interrupt} end
  return #cancel_jobs(ids, options)
end

apply[OP.reschedule] = function(chunk)
  reschedule_jobs({{id = records.id_of(chunk[1].ticket)}}, due_time(chunk[1].when), chunk[1].force, stamp_of(chunk[1]))
  return 1
end

apply[OP.signal] = function(chunk)
  local status = signal_job(records.id_of(chunk[1].ticket), chunk[1].signal, chunk[1].payload, stamp_of(chunk[1]))
  if status == SAVE.too_many or status == SAVE.too_large then chunk[1].refusal = status end
  return 1
end

local any_cancels = call('EXISTS', KEY.recent_cancels) == 1

-- Whether the job that a row schedules was, or may have been, cancelled directly since the row was
-- written, by its key or one of its tags.
local function may_be_cancelled(row)
  if not any_cancels or row.op ~= OP.schedule or row.dead then return false end
  local record = records.new(row.format, row.ticket, clock.now, row.body)
  local cancelled = recent_cancels.time_of(records.id_of(row.ticket))
  for tag in tags.of(record) do cancelled = math.max(cancelled, recent_cancels.time_of('\0' .. tag)) end
  row.record, row.is_cancelled = record, cancelled >= row.written_by
  return cancelled > row.written_from
end

-- Drops a row that was certainly cancelled. If the order of the row and the cancel is unknown, the
-- row is refused.
local function drop_cancelled(row)
  if row.is_cancelled then ledger.note(OUTCOME.cancelled, records.id_of(row.ticket), row.record) else row.refusal = SAVE.unordered end
  return 1
end

-- Whether the caller must first find out under which of its kind's names a row's job is.
local function needs_locating(row)
  local id = records.id_of(row.ticket)
  if not row.located then return is_renamed(id) end
  return row.existing and row.op ~= OP.schedule and call('HEXISTS', KEY.jobs, id) == 0
end

local marks, waiting = {}, {}
for i, row in ipairs(rows) do marks[i] = row.mark end
for i, was_applied in ipairs(call('ZMSCORE', key, unpack(marks))) do
  if not was_applied then
    rows[i].index, rows[i].may_be_cancelled = i, may_be_cancelled(rows[i])
    table.insert(waiting, rows[i])
  end
end

-- Returns the rows that one call can apply together, starting at the index first.
local function chunk_from(first)
  local chunk, op = {waiting[first]}, waiting[first].op
  for i = first + 1, (op == OP.schedule or op == OP.cancel) and #waiting or 0 do
    if waiting[i].op ~= op or waiting[i].may_be_cancelled or needs_locating(waiting[i]) then break end
    table.insert(chunk, waiting[i])
  end
  return chunk
end

-- A row is marked only once all of it is stored, so that a failure here leaves it to be applied again.
local next_row, refused, forget_at = 1, {}, digits(clock.now + LIMIT.keep_marks)
while next_row <= #waiting and not stop and not reader.is_full() do
  local first, new_marks = waiting[next_row], {}
  if needs_locating(first) then
    stop = RECEIPT.renamed
    break
  end
  local count = first.may_be_cancelled and drop_cancelled(first) or apply[first.op](chunk_from(next_row))
  for i = next_row, next_row + count - 1 do
    local row = waiting[i]
    if row.refusal then
      table.insert(refused, ROW.refused{row = row.index - 1, why = row.refusal})
    elseif not row.early then
      new_marks[#new_marks + 1], new_marks[#new_marks + 2] = forget_at, row.mark
    end
  end
  if #new_marks > 0 then call('ZADD', key, unpack(new_marks)) end
  next_row = next_row + count
end
-- A mover trims the marks. A queue that only a mistaken row names is never swept, so its marks
-- expire instead.
if call('EXISTS', KEY.meta, KEY.jobs) > 0 then call('PERSIST', key) else call('PEXPIRE', key, LIMIT.keep_marks) end
ledger.flush()
return REPLY{count = waiting[next_row] and waiting[next_row].index - 1 or #rows, stop = stop, refused = refused}
