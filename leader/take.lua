-- Takes the lock, or renews it for its owner.
--
-- KEYS   the lock
-- ARGV   the candidate's id, the lease in ms
-- Reply  1 if the candidate has the lock; the ms that are left of the lease
local lock, id, lease = KEYS[1], ARGV[1], tonumber(ARGV[2])

local owner = redis.call('GET', lock)
if not owner then
  redis.call('DEL', lock) -- a first write that needs no memory, so that a full Redis still elects
  redis.call('SET', lock, id, 'NX', 'PX', ARGV[2])
  return {1, lease}
end

local left = redis.call('PTTL', lock)
if owner == id or left < 0 then -- a lock without an end would block the election for good
  redis.call('PEXPIRE', lock, ARGV[2])
  left = lease
end
return {owner == id and 1 or 0, left}
