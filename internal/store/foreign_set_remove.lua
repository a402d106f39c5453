-- Removes members from an application's sorted set, unless their scores have
-- changed: the producer then wants them for another time.
--
-- KEYS   the set
-- ARGV   pairs of member and score, as foreign_set_peek.lua gave them
-- Reply  nothing
local unchanged = {}
for i = 1, #ARGV, 2 do
  if redis.call('ZSCORE', KEYS[1], ARGV[i]) == ARGV[i + 1] then unchanged[#unchanged + 1] = ARGV[i] end
end
if #unchanged > 0 then redis.call('ZREM', KEYS[1], unpack(unchanged)) end
return {}
