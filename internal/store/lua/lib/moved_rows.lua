-- Returns a movedRow (see sweep.go) for each job that a script has itself made ready or dead.
local records = require('records')

return function(jobs)
  local rows = {}
  for i, job in ipairs(jobs) do rows[i] = ROW.moved{id = job.id, head = records.head(job.record)} end
  return rows
end
