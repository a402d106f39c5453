-- Returns the id and record of the job that a ticket's run still has, or nothing.
local records = require('records')

return function(ticket)
  local id = records.id_of(ticket)
  local record = redis.call('HGET', KEY.jobs, id)
  if records.is_live(ticket, record) and redis.call('HEXISTS', KEY.running, id) == 1 then return id, record end
end
