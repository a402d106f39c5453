-- Reads "@<Unix ms>" or "+<delay in ms>". A delay starts at the next whole
-- millisecond, so that it is never cut short. When.resolve does the same in Go.
local clock = require('clock')

return function(when)
  local n = string.sub(when, 2) + 0
  if string.sub(when, 1, 1) == '@' then return n end
  if n > 0 and clock.micros > 0 then return clock.now + 1 + n end
  return clock.now + n
end
