-- Pushes tickets, if there are any, onto the 'back' or the 'front' of a ready list.
-- It is the last step of enter.lua, and all of it that a move needs.
local wake_idle_pools = require('wake_idle_pools')
local call = redis.call

return function(list, tickets, side)
  if not tickets or #tickets == 0 then return end
  call(side == 'front' and 'RPUSH' or 'LPUSH', list, unpack(tickets))
  if list == KEY.ready_urgent then wake_idle_pools() end
end
