-- When the next thing is due.
local clock = require('clock')
local next_due = {}

-- Returns the lowest score of a sorted set, or nil if it is empty or is no sorted set.
function next_due.first(key)
  local score = redis.pcall('ZRANGE', key, '0', '0', 'WITHSCORES')[2]
  return score and score + 0
end

-- Returns the microseconds until a time in Unix ms, capped at an hour: 0 if it has come, and -1 for
-- nil.
function next_due.micros_until(ms)
  if not ms then return -1 end
  if ms <= clock.now then return 0 end
  return math.min(ms - clock.now, 3600000) * 1000 - clock.micros
end

return next_due
