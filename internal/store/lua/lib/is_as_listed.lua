-- Whether a located job still has the state and revision that a target names. One that names none takes any.
local records = require('records')

return function(job, target)
  return not target or target.state == '' or target.state == job.state and target.revision == records.revision(job.record)
end
