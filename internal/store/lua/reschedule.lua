-- A client's call to give jobs a new time.
local due_time, guard, reschedule_jobs = require('due_time'), require('guard'), require('reschedule_jobs')
local due = due_time(ARG.when)

guard.check_types()
guard.allow_when_full()
if ARG.touch then guard.touch() end
return REPLY{due = due, was = reschedule_jobs(ARG.targets, due, ARG.force, ARG.stamp)}
