-- Counts the jobs of some tags. With watch, a tag that has pending jobs becomes due for the mover's
-- check when those jobs have ended.
local guard, tags = require('guard'), require('tags')
local call, rows = redis.call, {}

if ARG.watch then guard.allow_when_full() end
for i, tag in ipairs(ARG.tags) do
  local pending = tags.count(tag, tags.pending)
  local counts = call('HMGET', KEY.tag_counts, tags.count_fields(tag))
  if ARG.watch and pending > 0 then call('SADD', KEY.tag_watched, tag) end
  rows[i] = ROW.tag{
    tag = tag, pending = pending, waiting = tags.count(tag, tags.waiting), done = counts[2], dead = tags.count(tag, tags.dead) + (counts[3] or 0),
    cancelled = counts[4], changes = counts[1], kept_until = call('ZSCORE', KEY.tag_kept, tag),
  }
end
return REPLY{tags = rows}
