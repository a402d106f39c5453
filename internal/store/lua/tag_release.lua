-- Gives some of the jobs that wait for a tag their own due time: scheduled -> scheduled or ready.
-- It does nothing if the tag has changed in this queue since the caller looked.
local clock, guard, locate, records = require('clock'), require('guard'), require('locate'), require('records')
local reader, reschedule_jobs, tags = require('reader'), require('reschedule_jobs'), require('tags')
local call, tag = redis.call, ARG.tag

guard.check_types()
if tags.changes(tag) ~= ARG.changes then return REPLY{changed = true, more = false} end
guard.allow_when_full()

local ids = tags.first(tag, tags.waiting, '100')
for _, id in ipairs(ids) do
  if reader.is_full() then break end
  call('ZREM', KEY.tag_jobs, tag .. tags.waiting .. id)
  local record = reader.record(id)
  local after, timeout = tags.after(record)
  if after == tag and locate(id, record).state == STATE.scheduled then
    reschedule_jobs({{id = id, state = '', keeps_deadline = true}}, math.max(records.due(record) - timeout, clock.now), false, ARG.stamp)
  end
end
return REPLY{changed = false, more = #ids == 100 or reader.is_full()}
