-- Takes the tags that the mover has checked off its list, unless they have changed since the check.
-- Returns the next tags that are due for a check, and the next whose counts are old. Old counts are
-- deleted, or kept for as long as another queue uses the tag. A tag that jobs still wait for stays
-- on the list, for a later check.
local clock, digits, guard, tags = require('clock'), require('digits'), require('guard'), require('tags')
local call = redis.call

guard.check_types()
guard.allow_when_full()
for _, seen in ipairs(ARG.looked) do
  local unchanged = tags.changes(seen.tag) == seen.changes
  if unchanged and tags.count(seen.tag, tags.waiting) > 0 then
    call('ZADD', KEY.tag_due, digits(clock.now + LIMIT.look_again), seen.tag)
  elseif unchanged then
    call('ZREM', KEY.tag_due, seen.tag)
  end
end
for _, seen in ipairs(ARG.old) do
  local tag, unchanged = seen.tag, tags.changes(seen.tag) == seen.changes
  if unchanged and seen.keep_until > clock.now then
    call('ZADD', KEY.tag_kept, digits(math.min(seen.keep_until, clock.now + LIMIT.keep_tags)), tag)
  elseif unchanged then
    call('HDEL', KEY.tag_counts, tags.count_fields(tag))
    call('ZREM', KEY.tag_kept, tag)
    call('SREM', KEY.tag_watched, tag)
  end
end

-- Returns the first tags of a sorted set whose time has passed.
local function first_passed(key)
  local passed, bytes = {}, 0
  for i, tag in ipairs(call('ZRANGEBYSCORE', key, '-inf', digits(clock.now), 'LIMIT', '0', LIMIT.batch)) do
    if bytes >= LIMIT.tag_bytes then break end
    passed[i] = tag
    bytes = bytes + #tag
  end
  return passed
end
return REPLY{due = first_passed(KEY.tag_due), old = first_passed(KEY.tag_kept)}
