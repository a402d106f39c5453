-- Gives claimed jobs to a pool: their ids go into running, and their tickets into its list with the
-- given number. runs has, by index, the run entries of the jobs that have a group; it may be nil.
-- Returns false, with nothing changed, if running or the list has the wrong type.
local clock = require('clock')

return function(pool, list, tickets, ids, runs)
  -- A value of over 64 bytes makes Redis keep running as a hash table. In the
  -- compact form that it prefers for small hashes, every access is linear.
  local owner, owned = string.format('%s %d %-49s', pool, clock.now, list), {unpack(ids, 1, 2 * #ids)} -- sized at once
  for i = 1, #ids do owned[2 * i - 1], owned[2 * i] = ids[i], owner end
  if runs then
    for i, run in pairs(runs) do owned[2 * i] = owner .. '\n' .. run end
  end
  if type(redis.pcall('HSET', KEY.running, unpack(owned))) ~= 'number' then return false end
  if type(redis.pcall('LPUSH', KEY.processing .. ':' .. pool .. ':' .. list, unpack(tickets))) == 'number' then return true end
  redis.call('HDEL', KEY.running, unpack(ids))
  return false
end
