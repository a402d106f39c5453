-- Reserves a key for a successor that is to come from another of its kind's names. With no id, it
-- ends all reservations.
local guard = require('guard')

guard.check_types()
guard.allow_when_full()
if ARG.id == '' then
  redis.call('DEL', KEY.reserved)
  guard.touch()
else
  redis.call('HSET', KEY.reserved, ARG.id, ARG.token)
  redis.call('PEXPIRE', KEY.reserved, LIMIT.keep_reserved)
end
return REPLY{}
