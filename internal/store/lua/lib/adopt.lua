-- Takes the tickets of groups that a claim has found in a list. The first release puts them
-- there when it moves or recovers their jobs, and a recovery leaves their runs too.
--
-- started has the runs that this claim has begun, which have no owner yet.
local join, runs = require('join'), require('runs')

return function(tickets, started)
  local _, groups = join(tickets) -- a ticket is stale if this claim has started its job from the line
  local checked, is_new = {}, {}
  for _, run in pairs(started) do is_new[run] = true end
  for _, group in ipairs(groups) do
    local ended = {}
    for _, run in ipairs(checked[group] and {} or runs.ended(runs.first(group))) do
      if not is_new[run] then table.insert(ended, run) end
    end
    checked[group] = true
    runs.remove(ended)
  end
end
