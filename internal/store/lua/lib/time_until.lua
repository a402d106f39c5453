-- Returns the microseconds until a time in Unix ms, up to an hour's: 0 if it has come, and -1 for nil.
local clock = require('clock')

return function(due)
  if not due then return -1 end
  if due <= clock.now then return 0 end
  return math.min(due - clock.now, 3600000) * 1000 - clock.micros
end
