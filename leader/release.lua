-- Releases the lock if the candidate owns it, and tells the others.
--
-- KEYS   the lock
-- ARGV   the candidate's id, the channel
if redis.call('GET', KEYS[1]) == ARGV[1] then
  redis.call('DEL', KEYS[1])
  redis.pcall('PUBLISH', ARGV[2], '')
end
return 0
