-- Removes jobs: any state -> gone.
--
-- ARGV   durable (see replicas.go), 1 to interrupt running handlers, then for each job: id, and a guard.
--        A guard is "", or the state and stamp that the job must still have.
-- Reply  for each job, the state it was in, or "" if it was not found
--include queue record ledger remove
begin()
if ARGV[1] == '1' then call('HINCRBY', meta, 'durable writes', 1) end

local reply, ids, gone = {}, {}, {}
for at = 3, #ARGV, 2 do
  local id, guard, was = ARGV[at], ARGV[at + 1], ''
  local record = not gone[id] and call('HGET', jobs, id)
  if record then
    local ticket = ticket_of(record, id)
    local state, owner = state_of(ticket)
    if guard == '' or guard == state .. sub(record, 2, 13) then
      withdraw(ticket, state, owner, ARGV[2] == '1')
      note('cancelled', id, record)
      was, ids[#ids + 1], gone[id] = state, id, true
    end
  end
  reply[#reply + 1] = was
end
forget(ids)
flush_ledger()
return reply
