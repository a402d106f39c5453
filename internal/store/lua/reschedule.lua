-- A client's call to give jobs a new time.
local calls = require('calls')
local due_time, guard, reschedule_jobs = require('due_time'), require('guard'), require('reschedule_jobs')
local due = due_time(ARG.when)

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
guard.allow_when_full()
return calls.keep(REPLY{due = due, was = reschedule_jobs(ARG.targets, due, ARG.force, ARG.stamp)})
