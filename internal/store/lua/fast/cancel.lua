-- The fast path for the usual cancel: the jobs that exist are plain, scheduled, not urgent, have
-- their first ticket and have never failed. The queue has no external payload, awaited job, outbox
-- or renamed kind. Go sends it no options, no key twice, and no repeat of a call.
--
-- It calls no TYPE. Each key is read before anything is written.
local add_history, pack_outcome, reader, tidy = require('add_history'), require('pack_outcome'), require('reader'), require('tidy')
local call, sub = redis.call, string.sub
local ids, actors, jobs, scheduled = ARG.ids, ARG.actors, KEY.jobs, KEY.scheduled

local was = reader.records(ids)
local usual = #was == #ids and call('EXISTS', KEY.payloads, KEY.awaited, KEY.outbox, KEY.renames) == 0
local tickets, outcomes, absent, n = {}, {}, {}, 0
for i = 1, #was do
  local record = was[i]
  if record then
    n = n + 1
    tickets[n] = sub(record, RECORD.stamp, RECORD.lane) .. ids[i]
    outcomes[n] = pack_outcome(OUTCOME.cancelled, ids[i], sub(record, RECORD.due, RECORD.status - 1), sub(record, RECORD.stamp, RECORD.lane - 2), actors[i])
    was[i] = STATE.scheduled
    usual = usual and #record >= RECORD.fields and string.byte(record, 1) == FORMAT.plain
      and (string.byte(record, RECORD.fields) == 0
        or sub(record, RECORD.attempts, RECORD.fields - 1) == '\0\0'
          and not string.find(record, string.char(FIELD.birth, TICKET.lane - 1), RECORD.fields, true))
  else
    absent[#absent + 1] = ids[i]
  end
end
reader.reset()

if usual and n > 0 then
  local scores = call('ZMSCORE', scheduled, unpack(tickets))
  for i = 1, n do usual = usual and scores[i] end
end

if usual then
  if #absent > 0 then call('ZCARD', KEY.recent_cancels) end
  if n == 0 then
    call('DEL', KEYS[1]) -- the first write needs no memory, so a full Redis lets the rest run
  else
    local keep = call('HGET', KEY.meta, META.keep_history)
    call('XLEN', KEY.history)
    call('ZREM', scheduled, unpack(tickets)) -- this first write needs no memory either
    call('HDEL', jobs, unpack(ids))
    tidy()
    call('HINCRBY', KEY.meta, META.total_cancelled, string.format('%d', n))
    add_history(keep, n, table.concat(outcomes), '', '')
  end
  if #absent > 0 then require('recent_cancels').add(absent) end
  local reply = REPLY{was = was}
  if n > 0 then call('SET', KEY.prefix .. TEXT.call_key .. ARG.call, cjson.encode(reply), 'PX', sub(ARG.call, SIZE.call_id + 1)) end -- see calls.lua
  return reply
end
