-- Call this after deleting jobs. With a queue's last job go its kinds, and the tickets left over, all stale.
-- A key of the wrong type is somebody else's, and stays.
return function()
  local call = redis.call
  if call('EXISTS', KEY.jobs) == 1 then return end
  if call('TYPE', KEY.kinds).ok == 'set' then call('UNLINK', KEY.kinds) end
  local lists = {KEY.ready, KEY.ready_urgent, KEY.suspects, KEY.processing}
  if call('EXISTS', unpack(lists)) == 0 then return end
  for _, list in ipairs(lists) do
    if call('TYPE', list).ok == 'list' then call('UNLINK', list) end
  end
end
