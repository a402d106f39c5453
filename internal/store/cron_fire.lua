-- Advances a recurring job by a tick and creates the tick's job: absent -> scheduled or ready.
--
-- ARGV   its name, its definition and its tick as the caller read them, the next tick,
--        "fire", "skip", or "alone" to skip while its latest job is unfinished,
--        then the job: kind, ticket, due time, the record from its status on, any payload stored apart
-- Reply  "fired", "skipped", or "" if the tick is no longer the one read
--
-- Of two movers, or a call and its repeat, only the first finds that tick.
--include queue crons record place
local name, mode, ticket, due = ARGV[1], ARGV[5], ARGV[7], tonumber(ARGV[8])
check_types()

local definition = call('HGET', crons, name)
if not definition then call('ZREM', ticks, name) end
if definition ~= ARGV[2] or tonumber(call('ZSCORE', ticks, name) or -1) ~= tonumber(ARGV[3]) or due > now then return {''} end

local function unfinished(id)
  local record = id and call('HGET', jobs, id)
  return record and state_of(ticket_of(record, id)) ~= 'dead'
end

local id = id_of(ticket)
local skip = mode == 'skip' or call('HEXISTS', jobs, id) == 1 or mode == 'alone' and unfinished(call('HGET', last_fired, name))

-- The first write needs memory, so on a full Redis the tick waits.
call('ZADD', ticks, ARGV[4], name)
if skip then return {'skipped'} end

call('SADD', kinds, ARGV[6])
call('HSET', last_fired, name, id)
call('HSET', jobs, id, '\1' .. sub(ticket, 1, 13) .. pack_time(due) .. ARGV[9])
if ARGV[10] then call('HSET', payloads, id, ARGV[10]) end
place(ticket, due)
flush_placed()
return {'fired'}
