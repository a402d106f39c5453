-- A client's call to send a signal: scheduled -> ready, for a job that is parked for it.
local calls = require('calls')
local guard, is_renamed, signal_job = require('guard'), require('is_renamed'), require('signal_job')

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
local status = not ARG.located and is_renamed(ARG.id) and LEFT.renamed or signal_job(ARG.id, ARG.name, ARG.payload, ARG.stamp)
return calls.keep(REPLY{status = status})
