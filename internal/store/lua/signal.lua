-- A client's call to send a signal: scheduled -> ready, for a job that is parked for it.
local guard, signal_job = require('guard'), require('signal_job')

guard.check_types()
local status = signal_job(ARG.id, ARG.name, ARG.payload, ARG.stamp)
if ARG.touch then guard.touch() end
return REPLY{status = status}
