-- Call this after deleting jobs. If the queue has no job left, it deletes the queue's kinds, and
-- any leftover tickets, line entries and turns, which are all stale. A key of the wrong type is
-- somebody else's, and stays.
return function()
  local call = redis.call
  if call('EXISTS', KEY.jobs) == 1 then return end
  if call('TYPE', KEY.kinds).ok == 'set' then call('UNLINK', KEY.kinds) end
  local keys = {KEY.ready, KEY.ready_urgent, KEY.suspects, KEY.processing, KEY.group_lines, KEY.group_turns, KEY.group_held, KEY.group_suspects, KEY.retrying}
  if call('EXISTS', unpack(keys)) == 0 then return end
  for i, key in ipairs(keys) do
    if call('TYPE', key).ok == (i <= 4 and 'list' or 'zset') then call('UNLINK', key) end
  end
end
