-- Reads the state of some groups, until the script's read budget is spent.
local clock, describe, group_gate, lines = require('clock'), require('describe'), require('group_gate'), require('lines')
local reader, runs = require('reader'), require('runs')
local call, names = redis.call, ARG.names

-- Returns the job of the first entry that is not stale, or false.
local function first_of(entries)
  for _, job in ipairs(lines.read(entries)) do
    if job.state then return describe(job.id, job.record) end
  end
  return false
end

-- Returns 1 if a dead job holds the group's line, and otherwise 0. Only urgent jobs can be ahead
-- of that dead job.
local function count_dead(group)
  local job = call('EXISTS', KEY.dead_spared) == 1 and lines.read(lines.first(group, '1', RANK.line))[1]
  return job and job.state == STATE.dead and 1 or 0
end

local gates, groups = group_gate.open(names), {}
for i, group in ipairs(names) do
  local jobs, due = lines.count(group)
  local alone, dead = runs.is_alone(group), count_dead(group)
  local row = ROW.group{
    jobs = jobs - dead, due = due - dead,
    running = alone and 1 or runs.count_shared(group), alone = alone, limits = call('HGET', KEY.group_limits, group),
    paused_until = gates and gates[i].paused_until or 0, closed_until = gates and group_gate.closed_until(gates[i]) or 0,
    first = first_of(lines.first(group, '3')), first_aside = first_of(lines.aside(group, '1')),
  }
  if reader.is_full() and i > 1 then break end -- its jobs may not all have been read
  groups[i] = row
end
return REPLY{now = clock.now, default = call('HGET', KEY.group_limits, ''), groups = groups}
