-- Idle pools wait on ready alone. An empty ticket there wakes them for urgent jobs
-- and for groups, and stays until those are claimed, since claims take from ready last.
return function()
  if redis.call('LLEN', KEY.ready) == 0 then redis.call('LPUSH', KEY.ready, '') end
end
