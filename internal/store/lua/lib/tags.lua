-- The jobs of all tags are one sorted set, in the order of its entries' bytes. An entry is a tag, a
-- zero byte, a role and an id. The roles are 'p' for a pending job that has the tag, 'd' for a dead
-- one, and 'w' for one that waits for it.
--
-- tag:counts has, for each tag, counts of its jobs that have left that set, and a number that rises
-- whenever a job ends or begins to wait. tag:due has the tags that the mover is to check, by when:
-- 0 is now. tag_waits.go describes the check.
local batch, clock, digits, notify = require('batch'), require('clock'), require('digits'), require('notify')
local records = require('records')
local call, key, counts = redis.call, KEY.tag_jobs, KEY.tag_counts
local tags = {pending = '\0p', dead = '\0d', waiting = '\0w'}

-- Returns an iterator over the tags of a record, which may be false.
function tags.of(record) return string.gmatch(records.has(record, FLAG.tags) and records.field(record, FIELD.tags) or '', '[^%z]+') end

-- Returns the tag that a job waits for, and its timeout. The record may be false.
function tags.after(record)
  local value = records.has(record, FLAG.after) and records.field(record, FIELD.after)
  if value then return string.sub(value, SIZE.time + 1), records.read_time(value, 1) end
end

function tags.has(record, tag)
  for other in tags.of(record) do
    if other == tag then return true end
  end
  return false
end

-- Returns record with the tags of other added. Returns nil if there would be too many tags, or if
-- the job waits for one of them.
function tags.merged(record, other)
  local all, has = {}, {}
  for tag in tags.of(record) do
    table.insert(all, tag)
    has[tag] = true
  end
  local own = #all
  for tag in tags.of(other) do
    if not has[tag] then table.insert(all, tag) end
  end
  if #all == own then return record end
  if #all > LIMIT.tags or tags.has(other, tags.after(record) or '') then return nil end
  return records.with_field(records.with_flag(record, FLAG.tags), FIELD.tags, table.concat(all, '\0'))
end

local function range(tag, role) return '[' .. tag .. role, '(' .. tag .. role .. '\255' end
function tags.count(tag, role) return call('ZLEXCOUNT', key, range(tag, role)) end

-- Returns the ids of a tag's first jobs in a role, or of the first that come after an id. most
-- is the limit.
function tags.first(tag, role, most, after)
  local from, to = range(tag, role)
  local ids = call('ZRANGEBYLEX', key, '(' .. tag .. role .. (after or ''), to, 'LIMIT', '0', most)
  for i, entry in ipairs(ids) do ids[i] = string.sub(entry, #from) end
  return ids
end

-- Returns a tag's fields in tag:counts: its changes, and its done, dead and cancelled jobs.
function tags.count_fields(tag)
  local prefix, names = tag .. '\0', OUTCOMES.names
  return tag, prefix .. names[OUTCOME.done], prefix .. names[OUTCOME.dead], prefix .. names[OUTCOME.cancelled]
end

function tags.changes(tag) return (call('HGET', counts, tag) or 0) + 0 end

-- Notes that the tags in a set have changed. A tag whose value is true becomes due for the mover's
-- check. Any other tag becomes due if it is watched and has no pending job left.
function tags.changed(set)
  local due = false
  for tag, needs_check in pairs(set) do
    call('HINCRBY', counts, tag, '1')
    call('ZADD', KEY.tag_kept, digits(clock.now + LIMIT.keep_tags), tag)
    local has_ended = call('SISMEMBER', KEY.tag_watched, tag) == 1 and tags.count(tag, tags.pending) == 0
    if needs_check or has_ended then due = call('ZADD', KEY.tag_due, '0', tag) end
    if has_ended then call('SREM', KEY.tag_watched, tag) end
  end
  if due then notify('movers') end
end

-- Delays a new job that is to run after a tag, so that it is due when its wait times out.
function tags.begin_wait(job)
  job.waits_for_tag = job.to ~= 'dead' and tags.after(job.record)
  if not job.waits_for_tag then return end
  local _, timeout = tags.after(job.record)
  job.at = math.min(job.at + timeout, LIMIT.never + 0)
  job.record = records.with_due(job.record, job.at)
end

-- Adds the entries of a job that lives, or whose state is dead.
function tags.add(writes, job)
  local role = job.state == STATE.dead and tags.dead or tags.pending
  for tag in tags.of(job.record) do batch.add(writes, 'ZADD', key, '0', tag .. role .. job.id) end
  if job.waits_for_tag then batch.add(writes, 'ZADD', key, '0', job.waits_for_tag .. tags.waiting .. job.id) end
end

local function end_wait(tag, id)
  call('ZREM', key, tag .. tags.waiting .. id)
  local has_later_check = (call('ZSCORE', KEY.tag_due, tag) or 0) + 0 > 0
  if has_later_check and tags.count(tag, tags.waiting) == 0 then call('ZREM', KEY.tag_due, tag) end
end

-- Removes the entries that a job has only while it stays in its state.
function tags.leave(writes, job)
  local after = tags.after(job.record)
  if after then end_wait(after, job.id) end
  if job.state ~= STATE.dead then return end
  for tag in tags.of(job.record) do batch.add(writes, 'ZREM', key, tag .. tags.dead .. job.id) end
end

return tags
