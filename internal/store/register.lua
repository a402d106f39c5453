-- Adds names to the list of queues, and tells the movers of new ones.
--
-- KEYS   the list of queues
-- ARGV   the movers' channel, the names
redis.call('SREM', KEYS[1], '') -- a first write that a full Redis allows
if redis.call('SADD', KEYS[1], unpack(ARGV, 2)) > 0 then redis.pcall('PUBLISH', ARGV[1], '') end
return {}
