-- Applies rows of an outbox in their order, each once, and forgets those that have been deleted from it.
-- forward.go says why the caller must hold the queue's token for that outbox.
local cancel_jobs, clock, digits, due_time = require('cancel_jobs'), require('clock'), require('digits'), require('due_time')
local guard, ledger, records = require('guard'), require('ledger'), require('records')
local reschedule_jobs, schedule_jobs, touch = require('reschedule_jobs'), require('schedule_jobs'), require('touch')
local signal_job = require('signal_job')
local call, key, rows = redis.call, KEY.forwarded, ARG.rows

guard.check_types()
if call('HGET', KEY.meta, ARG.token_field) ~= ARG.token then return REPLY{holds_token = false} end
if #ARG.forget > 0 then call('ZREM', key, unpack(ARG.forget)) end
if #rows == 0 then return REPLY{holds_token = true} end

-- Each applies rows of one op. A row is its own options.
local apply = {}

apply[OP.schedule] = function(run)
  local tickets, whens, bodies, kinds = {}, {}, {}, {}
  for i, row in ipairs(run) do tickets[i], whens[i], bodies[i], kinds[i] = row.ticket, row.when, row.body, row.kind end
  call('SADD', KEY.kinds, unpack(kinds))
  schedule_jobs(tickets, whens, bodies, run)
end

apply[OP.cancel] = function(run)
  local ids, options = {}, {}
  for i, row in ipairs(run) do ids[i], options[i] = records.id_of(row.ticket), {interrupt = row.interrupt, state = ''} end
  cancel_jobs(ids, options)
end

apply[OP.reschedule] = function(run)
  for _, row in ipairs(run) do
    reschedule_jobs({{id = records.id_of(row.ticket), state = ''}}, due_time(row.when), row.force, string.sub(row.ticket, 1, TICKET.lane - 1))
  end
end

apply[OP.signal] = function(run)
  for _, row in ipairs(run) do
    local status = signal_job(row.signal_id, row.signal, row.signal_payload, string.sub(row.ticket, 1, TICKET.lane - 1))
    if status == SAVE.too_many or status == SAVE.too_large then apply[OP.schedule]({row}) end -- the dead job that comes with it
  end
end

local marks, remembered, forget_at = {}, {}, digits(clock.now + LIMIT.remember_rows)
for i, row in ipairs(rows) do marks[i], remembered[2 * i - 1], remembered[2 * i] = row.mark, forget_at, row.mark end
local was_applied = call('ZMSCORE', key, unpack(marks))
call('ZADD', key, unpack(remembered)) -- the first write needs memory, so on a full Redis the rows wait
if ARG.touch then touch() end

local run = {}
for i, row in ipairs(rows) do
  if not was_applied[i] then table.insert(run, row) end
  if #run > 0 and (i == #rows or rows[i + 1].op ~= run[1].op) then
    apply[run[1].op](run)
    run = {}
  end
end
ledger.flush()
return REPLY{holds_token = true}
