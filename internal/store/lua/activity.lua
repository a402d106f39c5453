-- Adds an entry to the namespace's activity, which is the script's only key.
redis.call('LTRIM', KEYS[1], '0', LIMIT.activity - 2) -- a first write that a full Redis allows
redis.call('LPUSH', KEYS[1], ARG.entry)
return REPLY{}
