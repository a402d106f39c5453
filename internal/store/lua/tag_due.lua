-- Takes tags off the mover's list, unless they have changed since it looked, and returns the next that need it: for
-- a look, and because their counts are old. Old counts go, or are kept for as long as another queue has a use for them.
local clock, digits, guard, tags = require('clock'), require('digits'), require('guard'), require('tags')
local call, names = redis.call, OUTCOMES.names

guard.check_types()
guard.allow_when_full()
for _, seen in ipairs(ARG.looked) do
  if tags.changes(seen.tag) == seen.changes then call('ZREM', KEY.tag_due, seen.tag) end
end
for _, seen in ipairs(ARG.old) do
  local tag, prefix = seen.tag, seen.tag .. '\0'
  if tags.changes(tag) == seen.changes and seen.keep_until > clock.now then
    call('ZADD', KEY.tag_kept, digits(math.min(seen.keep_until, clock.now + LIMIT.keep_tags)), tag)
  elseif tags.changes(tag) == seen.changes then
    call('HDEL', KEY.tag_counts, tag, prefix .. names[OUTCOME.done], prefix .. names[OUTCOME.dead], prefix .. names[OUTCOME.cancelled])
    call('ZREM', KEY.tag_kept, tag)
    call('SREM', KEY.tag_watched, tag)
  end
end
return REPLY{due = call('ZRANGE', KEY.tag_due, '0', '99'), old = call('ZRANGEBYSCORE', KEY.tag_kept, '-inf', digits(clock.now), 'LIMIT', '0', '100')}
