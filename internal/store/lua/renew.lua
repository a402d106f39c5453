-- Extends a pool's lease, unless its recovery has begun. It takes nothing that could be large.
local clock, digits = require('clock'), require('digits')

redis.call('DEL', KEYS[1]) -- a first write that a full Redis allows
if tonumber(redis.call('ZSCORE', KEY.leases, ARG.pool) or 0) > 0 then
  redis.call('ZADD', KEY.leases, digits(clock.now + ARG.lease), ARG.pool)
end
return REPLY{}
