-- The usual cancel: the jobs that exist are plain, scheduled and not urgent, and the queue has no payload apart or awaited job.
-- Go sends it no options, and no key twice.
--
-- It calls no TYPE. Each key is read before anything is written.
local add_history, pack_outcome, tidy = require('add_history'), require('pack_outcome'), require('tidy')
local call, sub = redis.call, string.sub
local ids, jobs, scheduled = ARG.ids, KEY.jobs, KEY.scheduled

local was = call('HMGET', jobs, unpack(ids))
local tickets, outcomes, n = {}, {}, 0
for i = 1, #ids do
  local record = was[i]
  if record then
    n = n + 1
    tickets[n] = sub(record, RECORD.stamp, RECORD.lane) .. ids[i]
    outcomes[n] = pack_outcome(OUTCOME.cancelled, ids[i], sub(record, RECORD.due, RECORD.status - 1), '')
    was[i] = STATE.scheduled
    if #record < RECORD.fields or string.byte(record) ~= FORMAT.plain then tickets[n] = '' end -- no such ticket is scheduled
  end
end
if n == 0 then return REPLY{was = was} end

local usual, scores = call('EXISTS', KEY.payloads, KEY.awaited) == 0, call('ZMSCORE', scheduled, unpack(tickets))
for i = 1, n do usual = usual and scores[i] end

if usual then
  local keep = call('HGET', KEY.meta, META.keep_history)
  call('XLEN', KEY.history)
  call('ZREM', scheduled, unpack(tickets)) -- the first write needs no memory, so a full Redis lets the rest run
  call('HDEL', jobs, unpack(ids))
  tidy()
  call('HINCRBY', KEY.meta, META.total_cancelled, string.format('%d', n))
  add_history(keep, n, table.concat(outcomes), '', '')
  return REPLY{was = was}
end
