-- A client's call to give jobs a new time.
local calls = require('calls')
local due_time, guard, reschedule_jobs = require('due_time'), require('guard'), require('reschedule_jobs')
local is_renamed, ledger = require('is_renamed'), require('ledger')
local due, targets = due_time(ARG.when), ARG.targets

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
guard.allow_when_full()
for _, target in ipairs(targets) do target.is_renamed = not ARG.located and is_renamed(target.id) end
local was = reschedule_jobs(targets, due, ARG.force, ARG.stamp, ARG.actor ~= '' and ARG.actor)
ledger.flush()
return calls.keep(REPLY{due = due, was = was})
