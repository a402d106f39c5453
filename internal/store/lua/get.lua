-- Reads the given jobs that exist, until the script's read budget is spent.
local describe, reader = require('describe'), require('reader')

local ids, jobs = ARG.ids, {}
local stored = reader.records(ids)
for i, record in ipairs(stored) do
  if record then table.insert(jobs, describe(ids[i], record)) end
end
return REPLY{count = #stored, jobs = jobs}
