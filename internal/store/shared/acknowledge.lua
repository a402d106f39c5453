-- The first half of an exchange. Its arguments are any number of groups:
--
--   "whole", list, n, the list's newest ticket, n ids    a claim, all of it done
--   "done", list, n, n tickets
--   "=" counter, list, ticket, action, time, record, payload    any other outcome
--
-- Actions: later (the record's due time is set), hold (it is kept), dead, front (needs no record).
-- A payload is "" to keep the one stored apart, "-" to delete it, or "+" and its bytes.
--
-- An acknowledgement needs its ticket in the pool's list, so one that is repeated
-- or comes too late is refused.
local APPLIED, DETACHED, REFUSED, ONE_BY_ONE = '.', 'd', 'r', '?'

-- Applies one outcome other than done.
local function settle(stamp, counter, ticket, action, when, record, payload)
  local id = id_of(ticket)
  count(counter, 1)
  if action == 'front' then
    record = call('HGET', jobs, id)
    if is_live(ticket, record) then
      put_back(id, record, stamp)
    elseif record then
      set_aside(id, record, stamp)
    end
    return
  end
  if payload == '-' then
    call('HDEL', payloads, id)
  elseif payload ~= '' then
    call('HSET', payloads, id, sub(payload, 2))
  end
  if action == 'dead' then return bury(id, record) end
  local due = due_of(when)
  call('HSET', jobs, id, action == 'later' and with_due(record, due) or record)
  place(ticket_of(record, id), due)
end

-- Acknowledges the groups from ARGV[at] on. Returns a mark for each job, or "" if all were applied.
local function acknowledge(pool, stamp, packed_history, at)
  if at > #ARGV then return '' end
  local any_detached = call('EXISTS', detached) == 1
  local marks, done = {}, {}

  local function release(list, ticket)
    local removed = redis.pcall('LREM', list, -1, ticket) -- a list of the wrong type holds no ticket
    if removed ~= 1 then return REFUSED end
    if any_detached and call('HDEL', detached, ticket) == 1 then return DETACHED end
    return APPLIED
  end

  local function finish(ids)
    if #ids == 0 then return end
    call('HDEL', running, unpack(ids))
    forget(ids)
    count('done', #ids)
  end

  while at <= #ARGV do
    local group, list = ARGV[at], list_key(pool, ARGV[at + 1])
    if group == 'whole' then
      -- The usual case under load, and one that needs no work for each job here.
      local n = tonumber(ARGV[at + 2])
      local intact = not any_detached and redis.pcall('LLEN', list) == n and call('LINDEX', list, 0) == ARGV[at + 3]
      if intact then
        call('DEL', list)
        finish({unpack(ARGV, at + 4, at + 3 + n)})
      end
      marks[#marks + 1] = string.rep(intact and APPLIED or ONE_BY_ONE, n)
      at = at + 4 + n
    elseif group == 'done' then
      local last = at + 2 + ARGV[at + 2]
      for i = at + 3, last do
        local mark = release(list, ARGV[i])
        marks[#marks + 1] = mark
        if mark == APPLIED then done[#done + 1] = sub(ARGV[i], 14) end
      end
      at = last + 1
    else
      local mark = release(list, ARGV[at + 2])
      marks[#marks + 1] = mark
      if mark == APPLIED then
        call('HDEL', running, id_of(ARGV[at + 2]))
        settle(stamp, sub(group, 2), unpack(ARGV, at + 2, at + 6))
      end
      at = at + 7
    end
  end
  flush_placed()
  finish(done)

  marks = table.concat(marks)
  local n = #marks
  if marks == string.rep(APPLIED, n) then marks = '' end
  if marks == '' or string.find(marks, '[.d]') then add_history(n, packed_history, pool, marks) end
  return marks
end
