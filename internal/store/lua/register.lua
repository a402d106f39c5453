-- Adds names to the list of queues, which is the script's only key, and tells the movers of new
-- ones.
redis.call('SREM', KEYS[1], '') -- a first write that a full Redis allows
if redis.call('SADD', KEYS[1], unpack(ARG.names)) > 0 then redis.pcall('PUBLISH', ARG.movers_channel, '') end
return REPLY{}
