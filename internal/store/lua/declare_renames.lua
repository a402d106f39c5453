-- Adds members to the queue's renames, or keeps them for longer, and drops others. See renames.go.
local clock, digits, guard = require('clock'), require('digits'), require('guard')
local call = redis.call

guard.check_types()
guard.allow_when_full()
call('HSET', KEY.meta, META.any_renamed, '1')
for _, member in ipairs(ARG.add) do call('ZADD', KEY.renames, digits(clock.now + LIMIT.keep_renames), member) end
for _, member in ipairs(ARG.drop) do call('ZREM', KEY.renames, member) end
if call('EXISTS', KEY.renames) == 0 then call('HDEL', KEY.meta, META.any_renamed) end
return REPLY{}
