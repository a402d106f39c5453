-- Returns the lowest score of a sorted set, or nil if it is empty or is no sorted set.
return function(key)
  local score = redis.pcall('ZRANGE', key, '0', '0', 'WITHSCORES')[2]
  return score and score + 0
end
