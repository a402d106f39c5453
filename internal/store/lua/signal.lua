-- A client's call to send a signal: scheduled -> ready, for a job that is parked for it.
local calls = require('calls')
local guard, signal_job = require('guard'), require('signal_job')

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
local status = signal_job(ARG.id, ARG.name, ARG.payload, ARG.stamp)
return calls.keep(REPLY{status = status})
