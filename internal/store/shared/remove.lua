-- The ways a job leaves its place.

-- Takes a live ticket out of its state. In a ready list it stays, stale, until a
-- claim drops it. A running one is detached: its handler goes on, but its
-- outcome no longer touches the job. A "!" before the owner asks to interrupt it.
local function withdraw(ticket, state, owner, interrupt)
  if state == 'scheduled' then
    call('ZREM', scheduled_for(ticket), ticket)
  elseif state == 'dead' then
    call('ZREM', dead, ticket)
  elseif state == 'processing' then
    call('HDEL', running, id_of(ticket))
    call('HSET', detached, ticket, (interrupt and '!' or '') .. owner)
    if interrupt then nudge('pools') end
  end
end

-- Deletes jobs. With the last of them go the tickets left over, all stale.
local function forget(ids)
  if #ids == 0 then return end
  call('HDEL', jobs, unpack(ids))
  if call('EXISTS', payloads) == 1 then call('HDEL', payloads, unpack(ids)) end
  if call('EXISTS', jobs) == 0 then call('UNLINK', kinds, ready, ready_urgent, suspects, inbox) end
end

local function bury(id, record)
  call('HSET', jobs, id, record)
  call('ZADD', dead, digits(now), ticket_of(record, id))
end

-- Buries an unreadable record, whole, as the payload of a readable one.
local function set_aside(id, bytes, stamp)
  local record = '\1' .. stamp .. '.' .. pack_time(now) .. char(UNREADABLE * 8) .. '\0\0\0' .. bytes
  bury(id, record)
  note('dead', id, record)
  count('unreadable', 1)
  return record
end
