-- Gives jobs a new time: scheduled, ready, dead or (if forced) processing -> scheduled or ready.
-- A dead job starts afresh. A deadline that is not after the new time is dropped.
--
-- ARGV   durable (see replicas.go), a fresh stamp, the time, 1 to take running jobs too,
--        then for each job: id, and a guard as in cancel.lua
-- Reply  the due time, then for each job the state it was in, "" if it was not found,
--        "refused" if it is running, or "unreadable"
--
-- A repeat after a lost reply finds its own stamp, and changes nothing.
--include queue record place ledger remove
local stamp, due, force = ARGV[2], due_of(ARGV[3]), ARGV[4] == '1'
begin()
if ARGV[1] == '1' then call('HINCRBY', meta, 'durable writes', 1) end

local function reschedule(id, guard)
  local record = call('HGET', jobs, id)
  if not record then return '' end
  if not is_readable(record) then return 'unreadable' end
  if sub(record, 2, 12) == sub(stamp, 1, 11) then return 'scheduled' end

  local ticket = ticket_of(record, id)
  local state, owner = state_of(ticket)
  if guard ~= '' and guard ~= state .. sub(record, 2, 13) then return '' end
  if state == 'processing' and not force then return 'refused' end
  withdraw(ticket, state, owner)

  if state == 'processing' then record = with_first_due(record) end
  if state == 'dead' then
    record = sub(record, 1, 20) .. '\0\0\0' .. sub(record, 24)
  else
    record = with_status(record, crashes_of(record), 0)
  end
  if deadline_of(record) <= math.max(due, now) then record = sub(record, 1, 23) .. sub(record, 32) end
  record = with_due(with_stamp(record, stamp), due)
  call('HSET', jobs, id, record)
  place(ticket_of(record, id), due)
  return state
end

local reply = {due}
for at = 5, #ARGV, 2 do reply[#reply + 1] = reschedule(ARGV[at], ARGV[at + 1]) end
flush_placed()
return reply
