-- Ends runs whose job was cancelled or replaced. Each has a ticket, its owner from detached, and
-- the record that its key has now, or false.
local debounce, enter, leave = require('debounce'), require('enter'), require('leave')
local locate, records, runs = require('locate'), require('records'), require('runs')
local call = redis.call

return function(ended)
  if #ended == 0 then return end
  local tickets, owners, leaving, entering = {}, {}, {}, {}
  for i, run in ipairs(ended) do
    tickets[i], owners[i] = run.ticket, run.owner
    local id, record = records.id_of(run.ticket), run.record
    local follow_up = debounce.run_before(record, id) == run.ticket and locate(id, record)
    -- If a claim has postponed the follow-up to wait for this run, it gets its own due time back.
    if follow_up and follow_up.state == STATE.scheduled and follow_up.score + 0 > records.due(record) then
      table.insert(leaving, follow_up)
      table.insert(entering, {id = id, record = record, to = 'line', at = records.due(record)})
    end
  end
  call('HDEL', KEY.detached, unpack(tickets))
  runs.release(owners)
  leave(leaving)
  enter(entering)
end
