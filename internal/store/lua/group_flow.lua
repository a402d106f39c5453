-- Changes a group's limits or its pause, and lets a claim look again at the groups that may now go on.
--
-- The default limits concern every group that is held. That takes a call for each page of them.
local digits, due_time, guard, touch, turns = require('digits'), require('due_time'), require('guard'), require('touch'), require('turns')
local call, group, value = redis.call, ARG.group, ARG.pause_ends

guard.check_types()
guard.allow_when_full()
if ARG.touch then touch() end

if ARG.pause and value ~= '' then
  -- A pause is never shortened, so a handler cannot undo an operator's.
  call('ZADD', KEY.group_pauses, digits(math.max(due_time(value), (call('ZSCORE', KEY.group_pauses, group) or 0) + 0)), group)
elseif ARG.pause then
  call('ZREM', KEY.group_pauses, group)
elseif ARG.cursor == '0' then
  local concurrency, rate = string.match(call('HGET', KEY.group_limits, group) or TEXT.no_group_limits, '^(%S+) (.*)')
  local limits = (ARG.concurrency ~= '' and ARG.concurrency or concurrency) .. ' ' .. (ARG.rate ~= '' and ARG.rate or rate)
  if limits == TEXT.no_group_limits then call('HDEL', KEY.group_limits, group) else call('HSET', KEY.group_limits, group, limits) end
end

local cursor, held = '0', {}
if group == '' then
  local page = call('ZSCAN', KEY.group_held, ARG.cursor, 'COUNT', LIMIT.batch)
  cursor = page[1]
  for i = 1, #page[2], 2 do table.insert(held, page[2][i]) end
elseif not (ARG.pause and value ~= '') and call('ZSCORE', KEY.group_held, group) then
  held = {group}
end
turns.end_holds(held)
return REPLY{cursor = cursor}
