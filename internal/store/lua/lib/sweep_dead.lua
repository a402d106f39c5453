-- Deletes the dead jobs that are past the queue's limit of age or number. Returns how many, and whether there are more.
local clock, digits, leave = require('clock'), require('digits'), require('leave')
local ledger, reader, records = require('ledger'), require('reader'), require('records')
local call = redis.call

return function()
  local surplus = math.max(call('ZCARD', KEY.dead) - ARG.keep_dead, call('ZCOUNT', KEY.dead, '-inf', digits(clock.now - ARG.keep_dead_for)))
  if surplus <= 0 then return 0, false end
  local jobs, trimmed = {}, 0
  for i, ticket in ipairs(call('ZRANGE', KEY.dead, '0', math.min(surplus, LIMIT.batch) - 1)) do
    local id = records.id_of(ticket)
    local record = reader.record(id)
    jobs[i] = {id = id, ticket = ticket, state = STATE.dead}
    if record and (records.is_live(ticket, record) or not records.is_readable(record)) then
      jobs[i].record, jobs[i].delete, jobs[i].ending = record, true, OUTCOME.replaced
      trimmed = trimmed + 1
    end
    if reader.is_full() then break end
  end
  leave(jobs)
  ledger.count('trimmed', trimmed)
  return trimmed, #jobs < surplus
end
