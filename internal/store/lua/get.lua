-- Reads those of some jobs that exist.
local describe = require('describe')

local ids, jobs = ARG.ids, {}
for i, record in ipairs(redis.call('HMGET', KEY.jobs, unpack(ids))) do
  if record then table.insert(jobs, describe(ids[i], record)) end
end
return REPLY{jobs = jobs}
