-- Cancels some of the jobs that have a tag, pending or dead. Returns how many, and whether there
-- may be more.
local calls = require('calls')
local cancel_jobs, guard, ledger, reader = require('cancel_jobs'), require('guard'), require('ledger'), require('reader')
local recent_cancels, tags = require('recent_cancels'), require('tags')
local call, tag, ids, options, actors, stale = redis.call, ARG.tag, {}, {}, {}, {}

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
guard.allow_when_full()
if call('EXISTS', KEY.outbox) == 1 then recent_cancels.add({'\0' .. tag}) end

for _, role in ipairs({tags.pending, tags.dead}) do
  for _, id in ipairs(tags.first(tag, role, '125')) do
    if reader.is_full() then break end
    if tags.has(reader.record(id), tag) then
      table.insert(ids, id)
      options[#ids], actors[#ids] = {interrupt = ARG.interrupt}, ARG.actor
    else
      table.insert(stale, tag .. role .. id)
    end
  end
end
if #ids + #stale == 0 then return calls.keep(REPLY{cancelled = 0, more = false}) end
if #stale > 0 then call('ZREM', KEY.tag_jobs, unpack(stale)) end
reader.reset() -- the same records are read again
local cancelled = 0
for _, state in ipairs(cancel_jobs(ids, options, actors)) do cancelled = cancelled + (state and 1 or 0) end
if #stale > 0 then tags.changed({[tag] = false}) end
ledger.flush()
return calls.keep(REPLY{cancelled = cancelled, more = true})
