-- Reads recurring jobs, up to about a megabyte of them.
--
-- ARGV   "names" and the names; or "due" and how many of the due ones to pass over
-- Reply  now, then for each: its name, its definition (nil if it is gone), its next tick
--include queue crons
local names = {unpack(ARGV, 2)}
if ARGV[1] == 'due' then names = call('ZRANGEBYSCORE', ticks, '-inf', digits(now), 'LIMIT', ARGV[2], 100) end

local reply, size = {now}, 0
for _, name in ipairs(names) do
  local definition = call('HGET', crons, name)
  reply[#reply + 1] = {name, definition, call('ZSCORE', ticks, name) or 0}
  size = size + #(definition or '')
  if size > 1048576 then break end
end
return reply
