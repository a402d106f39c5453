-- Takes the lock, or renews it for its owner.
--
-- KEYS   the lock
-- ARGV   the candidate's id, the lease in ms; the owner that the candidate saw before, and the
--        most ms that this owner's lease can be
-- Reply  the owner; the ms that are left of the lease
local lock, id, lease = KEYS[1], ARGV[1], tonumber(ARGV[2])

local owner = redis.call('GET', lock)
if not owner then
  redis.call('DEL', lock) -- a first write that needs no memory, so that a full Redis still elects
  redis.call('SET', lock, id, 'NX', 'PX', ARGV[2])
  return {id, lease}
end

local left = redis.call('PTTL', lock)
-- Reset the expiry for the owner, and in two other cases. A lock with no expiry would block the
-- election for good. A lock whose time to live has grown, because the clock went back, would block
-- it for as long as the clock went back.
if owner == id or left < 0 or owner == ARGV[3] and left > tonumber(ARGV[4]) then
  redis.call('PEXPIRE', lock, ARGV[2])
  left = lease
end
return {owner, left}
