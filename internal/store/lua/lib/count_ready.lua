-- Returns how many jobs are ready, and how many tickets the ready lists have. A job is ready if it is in no other state.
-- Also returns how many more are ready than lists and lines can hold. Any such job is stranded.
local call = redis.call

return function()
  local ready, tickets = call('HLEN', KEY.jobs), 0
  if ready == 0 then return 0, 0, 0 end
  ready = ready - call('ZCARD', KEY.scheduled) - call('ZCARD', KEY.scheduled_urgent) - call('HLEN', KEY.running) - call('ZCARD', KEY.dead)
  for _, list in ipairs({KEY.ready, KEY.ready_urgent, KEY.suspects, KEY.processing}) do tickets = tickets + call('LLEN', list) end
  return ready, tickets, ready > tickets and math.max(ready - tickets - call('ZCARD', KEY.group_lines), 0) or 0
end
