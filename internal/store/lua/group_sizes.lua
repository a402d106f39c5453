-- Finds the largest groups. If there are many groups, it samples every nth entry of the lines, and
-- so finds every group that has at least n entries.
local lines, runs = require('lines'), require('runs')
local call, key = redis.call, KEY.group_lines
local EXACT, SAMPLED = 200, 300

local size, rank, step, groups = call('ZCARD', key), 0, 1, {}
while rank < size do
  if #groups == EXACT then step = math.ceil((size - rank) / SAMPLED) end
  local group = lines.group_of(call('ZRANGE', key, rank, rank)[1])
  local jobs, due = lines.count(group)
  table.insert(groups, ROW.group_size{name = group, jobs = jobs, due = due})
  rank = math.max(rank + step, call('ZLEXCOUNT', key, '-', '(' .. group .. RANK.past))
end

-- Paused groups and groups with a run may have no waiting job, and so no entry in the lines.
local others = call('ZRANGE', KEY.group_pauses, '0', EXACT - 1)
for _, run in ipairs(call('ZRANGE', KEY.group_runs, '0', LIMIT.batch - 1)) do table.insert(others, runs.group_of(run)) end
return REPLY{step = step, groups = groups, others = others}
