-- Returns one job as a jobRow: see read.go.
local locate = require('locate')

return function(id, record)
  local job = locate(id, record)
  return ROW.job{id = id, record = record, state = job.state, score = job.score, owner = job.owner}
end
