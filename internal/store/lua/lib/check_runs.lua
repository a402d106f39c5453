-- Checks the next few runs of groups, and removes those that have ended. The first release leaves them when it
-- recovers a pool, so each sweep and each renewal of a lease comes here. Returns whether there were any.
local batch, enter, extension, lines = require('batch'), require('enter'), require('extension'), require('lines')
local locate, records, runs = require('locate'), require('records'), require('runs')
local call = redis.call

return function()
  local after = call('HGET', KEY.meta, 'runs checked')
  local entries = call('ZRANGEBYLEX', KEY.group_runs, after and '(' .. after or '-', '+', 'LIMIT', '0', '100')
  if #entries == 100 then call('HSET', KEY.meta, 'runs checked', entries[100]) elseif after then call('HDEL', KEY.meta, 'runs checked') end
  local ended, entering, writes = {}, {}, batch.new()
  for _, entry in ipairs(entries) do
    if runs.has_ended(entry) then
      table.insert(ended, entry)
      -- A job that was recovered needs its place back before its line goes on.
      local id = records.id_of(runs.ticket_of(entry))
      local record = call('HGET', KEY.jobs, id)
      local group = extension.group(record)
      local job = group and locate(id, record)
      if job and (job.state == STATE.ready or job.state == STATE.scheduled) then
        lines.remove(writes, group, record, id)
        table.insert(entering, {id = id, record = record, to = job.score and 'scheduled' or 'front', at = job.score and job.score + 0})
      end
    end
  end
  batch.run(writes)
  enter(entering)
  runs.remove(ended)
  return #ended > 0
end
