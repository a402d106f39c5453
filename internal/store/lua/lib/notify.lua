-- Tells the 'movers' or the 'pools' to look at this queue. They also poll, so a
-- user who may not publish only loses time.
return function(whom, suffix)
  local namespace, queue = string.match(KEYS[1], '^([^{]*){(.*)}')
  redis.pcall('PUBLISH', namespace .. whom, queue .. (suffix or ''))
end
