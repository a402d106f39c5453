-- Returns how many jobs a group has that are not processing or dead, and how many of those have joined its line and are not aside.
local lines, pack_time = require('lines'), require('pack_time')

return function(group)
  local from = '[' .. group .. RANK.front
  return redis.call('ZLEXCOUNT', KEY.group_lines, from, '(' .. group .. RANK.past),
    redis.call('ZLEXCOUNT', KEY.group_lines, from, '(' .. group .. RANK.line .. pack_time(lines.back() + 1))
end
