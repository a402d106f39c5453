-- Returns what sweep.go reads of jobs that a script has entered by its own choice.
local records = require('records')

return function(jobs)
  local rows = {}
  for i, job in ipairs(jobs) do rows[i] = ROW.moved{id = job.id, head = records.head(job.record)} end
  return rows
end
