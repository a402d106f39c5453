-- Removes members from an application's sorted set. A member stays if its score has changed since
-- peek.lua read it: the producer has then rescheduled it.
local unchanged = {}
for _, row in ipairs(ARG.members) do
  if redis.call('ZSCORE', KEYS[1], row.member) == row.score then unchanged[#unchanged + 1] = row.member end
end
if #unchanged > 0 then redis.call('ZREM', KEYS[1], unpack(unchanged)) end
return REPLY{}
