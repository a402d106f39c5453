-- Gives some of the jobs that wait for the tags their own due time: scheduled -> scheduled or ready.
-- It skips a tag that has changed in this queue since the caller looked.
local clock, guard, locate, records = require('clock'), require('guard'), require('locate'), require('records')
local reader, reschedule_jobs, tags = require('reader'), require('reschedule_jobs'), require('tags')
local call, unchanged, changed, left = redis.call, {}, {}, {}

guard.check_types()
guard.allow_when_full()

local by_due, dues, room = {}, {}, LIMIT.page
for _, seen in ipairs(ARG.tags) do
  local tag, is_same = seen.tag, tags.changes(seen.tag) == seen.changes
  table.insert(is_same and unchanged or changed, tag)
  for _, id in ipairs(is_same and room > 0 and tags.first(tag, tags.waiting, room) or {}) do
    if reader.is_full() then break end
    local record = reader.record(id)
    local after, timeout = tags.after(record)
    room = room - 1
    if after == tag and records.is_readable(record) and locate(id, record).state == STATE.scheduled then
      local due = math.max(records.due(record) - timeout, clock.now)
      if not by_due[due] then table.insert(dues, due) end
      by_due[due] = by_due[due] or {}
      table.insert(by_due[due], {id = id, keeps_deadline = true})
    else
      call('ZREM', KEY.tag_jobs, tag .. tags.waiting .. id)
    end
  end
end
reader.reset() -- the same records are read again
for _, due in ipairs(dues) do reschedule_jobs(by_due[due], due, false, ARG.stamp) end

for _, tag in ipairs(unchanged) do
  if tags.count(tag, tags.waiting) > 0 then table.insert(left, tag) end
end
return REPLY{changed = changed, left = left}
