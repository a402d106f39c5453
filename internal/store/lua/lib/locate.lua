-- Finds out where a job is. Returns its id, record, live ticket and state, with its score
-- if it is scheduled or dead, and its owner if it is processing. holds_line is set for a dead job
-- that holds its group's line.
local lanes, lines, records = require('lanes'), require('lines'), require('records')
local call = redis.call

return function(id, record)
  local ticket = records.ticket(record, id)
  local job = {id = id, record = record, ticket = ticket, state = STATE.scheduled, score = call('ZSCORE', lanes.of(ticket).scheduled, ticket), owner = false}
  if job.score then return job end
  job.state, job.owner = STATE.processing, call('HGET', KEY.running, id)
  if job.owner then return job end
  job.score = call('ZSCORE', KEY.dead, ticket)
  job.state = job.score and STATE.dead or STATE.ready
  job.holds_line = job.score and lines.is_held_by(record, ticket)
  return job
end
