-- The latest cancels, by key or by tag, which may still override an outbox row that was written
-- before them. outbox.go says which are kept.
--
-- They are one sorted set: a digest of the id, or of a zero byte and the tag, by the Unix µs of the
-- cancel.
local clock = require('clock')
local call, key = redis.call, KEY.recent_cancels
local recent_cancels = {}

local function digest(name) return string.sub(redis.sha1hex(name), 1, 22) end

function recent_cancels.add(names)
  if #names == 0 then return end
  local now, args = string.format('%d', clock.now * 1000 + clock.micros), {}
  for i, name in ipairs(names) do args[2 * i - 1], args[2 * i] = now, digest(name) end
  call('ZADD', key, unpack(args))
  call('ZREMRANGEBYRANK', key, '0', -LIMIT.recent_cancels - 1)
  call('PEXPIRE', key, LIMIT.keep_cancels)
end

-- Returns the Unix µs of a name's last cancel, or 0. A time in the future is ignored, since it is
-- from before the clock went back.
function recent_cancels.time_of(name)
  local time = (call('ZSCORE', key, digest(name)) or 0) + 0
  return time <= clock.now * 1000 + clock.micros and time or 0
end

return recent_cancels
