-- Makes the keys of an import taken, unless they have a job. No key's time is shortened.
local digits, guard = require('digits'), require('guard')
local call = redis.call

guard.check_types()
call('HSET', KEY.meta, META.any_taken, '1')
for _, key in ipairs(ARG.keys) do
  local is_longer = key.ends > (call('ZSCORE', KEY.taken, key.id) or 0) + 0
  if is_longer and call('HEXISTS', KEY.jobs, key.id) == 0 then call('ZADD', KEY.taken, digits(key.ends), key.id) end
end
call('PERSIST', KEY.taken) -- see remove.lua
return REPLY{}
