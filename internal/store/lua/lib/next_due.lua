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

-- Returns when to move next, for a lane from which this many jobs were just moved. In a queue with
-- slack, moves are nine tenths of the slack apart, and the last tenth is for starting the jobs. A
-- job that falls due later than that after the last move is on time.
function next_due.after_move(lane_key, moved)
  local due = next_due.first(lane_key)
  local slack = due and moved > 0 and moved < LIMIT.move and redis.call('HGET', KEY.meta, META.slack)
  return slack and math.max(due, clock.now + math.floor(slack * 0.9)) or due
end

return next_due
