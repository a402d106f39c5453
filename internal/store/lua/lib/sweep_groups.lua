-- The sweep's work on groups. No transition of this release leaves what it looks for, but the first release does not
-- know of groups: its cancels leave entries behind, and its recoveries leave runs. So can eviction.
--
-- Each call checks the next few runs, and the few groups after the one given. It returns whether it
-- mended any, and the last group that it checked, or '' after the last of all.
local check_runs, lines, records = require('check_runs'), require('lines'), require('records')
local tidy, turns = require('tidy'), require('turns')
local call = redis.call

local function check_group(group)
  local jobs, stale = {}, {}
  for _, entry in ipairs(lines.first(group, '5')) do table.insert(jobs, lines.job(group, entry)) end
  local first = jobs[1]
  for _, entry in ipairs(lines.aside(group, '5')) do table.insert(jobs, lines.job(group, entry)) end
  lines.read(jobs)
  for _, job in ipairs(jobs) do
    -- An unreadable record waits for a claim to set it aside.
    if not job.state and not (job.record and not records.is_readable(job.record)) then table.insert(stale, job.entry) end
  end
  if #stale > 0 then call('ZREM', KEY.group_lines, unpack(stale)) end
  local may_go_on = first and (not first.state or first.state == STATE.ready or first.due and lines.rank(first.record, first.due) == RANK.aside)
  local mended = #stale > 0 or may_go_on and not turns.knows(group)
  if mended then turns.give({group}) end
  return mended, #stale > 0
end

return function(after)
  local mended = check_runs()
  for _ = 1, 20 do
    local entry = call('ZRANGEBYLEX', KEY.group_lines, '[' .. after .. RANK.past, '+', 'LIMIT', '0', '1')[1]
    if not entry then
      tidy()
      return mended, ''
    end
    local group = lines.group_of(entry)
    local changed, may_have_more = check_group(group)
    mended = mended or changed
    if not may_have_more then after = group end
  end
  return mended, after
end
