-- The first half of an exchange.
local APPLIED, DETACHED, REFUSED = '.', 'd', 'r'

-- Takes a pool's tickets out of processing. Returns marks for those that are no
-- longer attached to their job, or no longer the pool's.
local function release(pool, tickets)
  local owners = call('HMGET', running, unpack(tickets))
  local own_lists = list_key(pool, '')
  local by_owner, by_list, marks, attached = {}, {}, {}, {}
  for i = 1, #tickets do
    local ticket = tickets[i]
    local owner = owners[i] or call('HGET', detached, ticket)
    local group = by_owner[owner]
    if group == nil then
      local list = owner and list_of(owner)
      group = list and sub(list, 1, #own_lists) == own_lists and (by_list[list] or {})
      by_owner[owner] = group
      if group and not by_list[list] then
        by_list[list] = group
        group.held = call('LLEN', list) -- fails, before any write, on a key of the wrong type
      end
    end
    if not group then
      marks[i] = REFUSED
    else
      group[#group + 1] = ticket
      if owners[i] then attached[#attached + 1] = ticket else marks[i] = DETACHED end
    end
  end

  for list, group in pairs(by_list) do
    if group.held == #group then
      call('DEL', list)
    else
      for i = 1, #group do call('LREM', list, -1, group[i]) end
    end
  end
  if #attached > 0 then call('HDEL', running, unpack(attached)) end
  for i, mark in pairs(marks) do
    if mark == DETACHED then call('HDEL', detached, tickets[i]) end
  end
  return marks
end

-- Applies one outcome other than done.
local function settle(stamp, ticket, counter, action, when, record, payload)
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

-- Acknowledges the outcomes that begin at ARGV[at]. An acknowledgement needs
-- its ticket in running, so one that is repeated or comes too late is refused.
local function acknowledge(pool, stamp, packed_history, at)
  local done = tonumber(ARGV[at])
  local others = at + done + 1
  local tickets = {unpack(ARGV, at + 1, others - 1)}
  for i = others, #ARGV, 6 do tickets[#tickets + 1] = ARGV[i] end
  if #tickets == 0 then return '' end

  local marks, ids = release(pool, tickets), {}
  for i = 1, done do
    if not marks[i] then ids[#ids + 1] = id_of(tickets[i]) end
  end
  for i = done + 1, #tickets do
    local from = others + (i - done - 1) * 6
    if not marks[i] then settle(stamp, unpack(ARGV, from, from + 5)) end
  end
  flush_placed()
  forget(ids)
  if #ids > 0 then count('done', #ids) end

  local text = ''
  if next(marks) then
    for i = 1, #tickets do marks[i] = marks[i] or APPLIED end
    text = table.concat(marks)
  end
  if text ~= string.rep(REFUSED, #tickets) then add_history(#tickets, packed_history, pool, text) end
  return text
end
