-- Cancels some of the jobs that have a tag, pending or dead. Returns how many, and whether there may be more.
local cancel_jobs, guard, ledger, tags, touch = require('cancel_jobs'), require('guard'), require('ledger'), require('tags'), require('touch')
local call, tag, ids, options, entries = redis.call, ARG.tag, {}, {}, {}

guard.check_types()
guard.allow_when_full()
if ARG.touch then touch() end

local function has_tag(record)
  for other in tags.of(record) do
    if other == tag then return true end
  end
  return false
end

for _, role in ipairs({tags.pending, tags.dead}) do
  for _, id in ipairs(tags.first(tag, role, '125')) do
    table.insert(entries, tag .. role .. id)
    if has_tag(call('HGET', KEY.jobs, id)) then
      table.insert(ids, id)
      options[#ids] = {interrupt = ARG.interrupt, state = ''}
    end
  end
end
if #entries == 0 then return REPLY{cancelled = 0, more = false} end
call('ZREM', KEY.tag_jobs, unpack(entries)) -- also those that the first release has left
if #ids > 0 then cancel_jobs(ids, options) else tags.changed({[tag] = false}) end
ledger.flush()
return REPLY{cancelled = #ids, more = true}
