-- Stores the other names of a queue's kinds, or keeps them for longer.
local clock, digits, guard = require('clock'), require('digits'), require('guard')

guard.check_types()
guard.allow_when_full()
redis.call('HSET', KEY.meta, META.any_renamed, '1')
for _, entry in ipairs(ARG.entries) do redis.call('ZADD', KEY.renames, digits(clock.now + LIMIT.keep_renames), entry) end
return REPLY{}
