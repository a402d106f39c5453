-- Tells the mover that a script has failed partway.
local call = redis.call

if call('EXISTS', unpack(ALL.keys)) > 0 then
  call('DEL', KEYS[1]) -- a first write that a full Redis allows
  call('HSET', KEY.meta, META.needs_audit, '1')
  require('notify')('movers', TEXT.sweep_now)
end
return REPLY{}
