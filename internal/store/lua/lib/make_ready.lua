-- Pushes tickets, if there are any, onto the 'back' or the 'front' of a ready list.
-- It is the last step of enter.lua, and all of it that a move needs.
local call = redis.call

-- Idle pools wait on ready alone. An empty ticket there wakes them for urgent jobs,
-- and stays until those are claimed, since claims take from ready last.
local function wake_idle_pools()
  if call('LLEN', KEY.ready) == 0 then call('LPUSH', KEY.ready, '') end
end

return function(list, tickets, side)
  if not tickets or #tickets == 0 then return end
  call(side == 'front' and 'RPUSH' or 'LPUSH', list, unpack(tickets))
  if list == KEY.ready_urgent then wake_idle_pools() end
end
