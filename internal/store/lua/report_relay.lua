-- Stores a relay's state in the hash of relays, which is the script's only key.
redis.call('HDEL', KEYS[1], ARG.name) -- a first write that a full Redis allows
redis.call('HSET', KEYS[1], ARG.name, ARG.state)
redis.call('PEXPIRE', KEYS[1], ARG.lasts)
return REPLY{}
