-- A run's call for the calls that its job has gathered.
local gather, guard, records = require('gather'), require('guard'), require('records')

guard.check_types()
local id = records.of_run(ARG.ticket, ARG.pool)
if not id then return REPLY{refusal = SAVE.lost, value = false} end
guard.allow_when_full()
local batch = gather.take(id)
guard.touch()
return REPLY{refusal = false, value = batch}
