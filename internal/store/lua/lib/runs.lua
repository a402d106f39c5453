-- The runs of all groups are one sorted set. An entry is 'a' for an ordered job, which
-- runs alone, or else 'b'; then the group, a zero byte and the ticket.
--
-- A run's owner, which is its value in running or in detached, ends with a newline and that entry.
-- So a run counts until its handler has returned, also once its job is gone.
local turns = require('turns')
local call, sub, find, key = redis.call, string.sub, string.find, KEY.group_runs
local runs = {}

function runs.entry(group, ordered, ticket) return (ordered and 'a' or 'b') .. group .. '\0' .. ticket end

function runs.any() return call('EXISTS', key) == 1 end
function runs.any_alone() return call('ZLEXCOUNT', key, '-', '(b') > 0 end
function runs.is_alone(group) return call('ZLEXCOUNT', key, '[a' .. group .. '\0', '(a' .. group .. '\1') > 0 end

-- Counts a group's unordered runs. A group that has an ordered run has no other run.
function runs.count_shared(group) return call('ZLEXCOUNT', key, '[b' .. group .. '\0', '(b' .. group .. '\1') end

function runs.group_of(entry) return sub(entry, 2, find(entry, '\0', 1, true) - 1) end
function runs.ticket_of(entry) return sub(entry, find(entry, '\0', 1, true) + 1) end

-- Returns the entry that an owner ends with, if any. The owner may be false.
function runs.entry_in(owner)
  local at = owner and find(owner, '\n', 1, true)
  return at and sub(owner, at + 1)
end

-- Removes entries, and gives a turn to the groups that waited for a run to end.
function runs.remove(entries)
  if #entries == 0 then return end
  call('ZREM', key, unpack(entries))
  if call('EXISTS', KEY.group_held) == 0 then return end
  local groups, waiting = {}, {}
  for i, entry in ipairs(entries) do groups[i] = runs.group_of(entry) end
  for i, score in ipairs(call('ZMSCORE', KEY.group_held, unpack(groups))) do
    if score and score + 0 >= LIMIT.never + 0 then table.insert(waiting, groups[i]) end
  end
  turns.end_holds(waiting)
end

-- Ends the runs that have these owners. Every end of a run comes here.
function runs.release(owners)
  local entries = {}
  for i = 1, #owners do entries[#entries + 1] = runs.entry_in(owners[i]) or nil end
  runs.remove(entries)
end

return runs
