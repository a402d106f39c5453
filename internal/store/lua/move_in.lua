-- Stores a successor that comes from another of its kind's names, if its key is still reserved for
-- it and has no job.
local calls = require('calls')
local guard, ledger, records, schedule_jobs = require('guard'), require('ledger'), require('records'), require('schedule_jobs')
local call, id = redis.call, records.id_of(ARG.ticket)

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
guard.allow_when_full()
if call('HGET', KEY.reserved, id) ~= ARG.token then return calls.keep(REPLY{stored = false}) end
call('HDEL', KEY.reserved, id)

call('SADD', KEY.kinds, ARG.kind)
local existing = schedule_jobs({ARG.ticket}, {ARG.when}, {ARG.body}, ARG.options, string.char(HOW.located + HOW.always_fits))
ledger.flush()
return calls.keep(REPLY{stored = #existing == 0 or existing[1].status == RECEIPT.replaced})
