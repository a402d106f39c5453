-- Reads a job's steps, if it still has the given ticket.
local records, steps = require('records'), require('steps')

local id = records.id_of(ARG.ticket)
if not records.is_live(ARG.ticket, redis.call('HGET', KEY.jobs, id)) then return REPLY{live = false, fields = false} end
return REPLY{live = true, fields = redis.call('HGETALL', steps.key(id))}
