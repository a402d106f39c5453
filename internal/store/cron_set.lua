-- Sets or removes a recurring job. One whose spec and zone stay the same keeps its next tick.
--
-- ARGV   durable (see replicas.go), its name, its definition or "" to remove it, its first tick
-- Reply  1 if it existed, its next tick
--include queue crons
local name, definition = ARGV[2], ARGV[3]
local old = call('HGET', crons, name)

if definition == '' then
  call('HDEL', crons, name)
  call('HDEL', last_fired, name)
  call('ZREM', ticks, name)
else
  call('HSET', crons, name, definition)
  local same_times = old and string.match(old, '^[^\n]*') == string.match(definition, '^[^\n]*')
  if not (same_times and call('ZSCORE', ticks, name)) then
    call('ZADD', ticks, ARGV[4], name)
    nudge('movers')
  end
end
if ARGV[1] == '1' then call('HINCRBY', meta, 'durable writes', 1) end
return {old and 1 or 0, call('ZSCORE', ticks, name) or 0}
