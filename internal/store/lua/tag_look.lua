-- Counts the jobs of those of some tags that the queue knows. With watch, a tag that has pending
-- jobs becomes due for the mover's check when those jobs have ended.
local guard, tags = require('guard'), require('tags')
local call, names, wanted, rows = redis.call, OUTCOMES.names, ARG.tags, {}

if ARG.watch then guard.allow_when_full() end

-- Most queues have few of the tags, or none. One read then shows which have entries.
local function entries(first, last, most) return call('ZRANGEBYLEX', KEY.tag_jobs, '[' .. first .. '\0', '(' .. last .. '\1', 'LIMIT', '0', most) end
local nearby, has_entries = entries(wanted[1], wanted[#wanted], #wanted), {}
for _, entry in ipairs(nearby) do has_entries[string.sub(entry, 1, string.find(entry, '\0', 1, true) - 1)] = true end

for i, changes in ipairs(call('HMGET', KEY.tag_counts, unpack(wanted))) do
  local tag = wanted[i]
  if changes or has_entries[tag] or #nearby == #wanted and #entries(tag, tag, '1') > 0 then
    local prefix, pending = tag .. '\0', tags.count(tag, tags.pending)
    local counts = call('HMGET', KEY.tag_counts, prefix .. names[OUTCOME.done], prefix .. names[OUTCOME.dead], prefix .. names[OUTCOME.cancelled])
    if ARG.watch and pending > 0 then call('SADD', KEY.tag_watched, tag) end
    rows[#rows + 1] = ROW.tag{
      tag = tag, pending = pending, waiting = tags.count(tag, tags.waiting), done = counts[1], dead = tags.count(tag, tags.dead) + (counts[2] or 0),
      cancelled = counts[3], changes = changes, kept_until = call('ZSCORE', KEY.tag_kept, tag),
    }
  end
end
return REPLY{tags = rows}
