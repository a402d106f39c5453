-- Adds one entry to the history, for n packed outcomes. keep is the value of META.keep_history.
--
-- An entry's id is the number of outcomes up to and including its own, which
-- lets Redis trim the stream to a number of outcomes without reading it.
local clock = require('clock')

return function(keep, n, packed, pool, statuses)
  keep = (keep or LIMIT.default_history) + 0
  if keep == 0 then return end
  local format, history = string.format, KEY.history
  local last = redis.call('HINCRBY', KEY.meta, META.outcomes, format('%d', n))
  local added = redis.pcall('XADD', history, 'MINID', '~', last < keep and '0' or format('%d', last - keep + 1), format('%d-0', last),
    'at', format('%d', clock.now), 'by', pool, 'marks', statuses, 'jobs', packed)
  -- XADD fails if the counter of outcomes was reset, so that the stream's ids are too high.
  if type(added) ~= 'string' then redis.call('UNLINK', history) end
end
