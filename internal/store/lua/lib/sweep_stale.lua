-- The sweep's work on stale tickets. A claim drops them, but none comes while a queue is paused or
-- has no worker. It takes the number of tickets in the ready lists and of ready jobs, and returns whether it removed any.
--
-- Removing from a list takes time in proportion to the distance from its end. So each sweep checks
-- one window from the front and one from the back, and the next goes deeper, up to DEPTH.
local lanes, reader, records = require('lanes'), require('reader'), require('records')
local call = redis.call
local WINDOW, DEPTH, HARMLESS = 250, 20000, 100
local DOOMED = 'stale' -- too short for a ticket

-- Removes the stale tickets from index first to last. side is 1 to search from the back, -1 from the front.
local function remove_stale(list, first, last, side)
  local tickets = first <= last and call('LRANGE', list, first, last) or {}
  if #tickets == 0 then return 0 end
  local ids, n = {}, 0
  for i, ticket in ipairs(tickets) do ids[i] = records.id_of(ticket) end
  for i, record in ipairs(reader.records(ids)) do
    -- The empty ticket wakes pools, and an unreadable record waits for a claim to set it aside.
    if tickets[i] ~= '' and not records.is_live(tickets[i], record) and not (record and not records.is_readable(record)) then
      call('LSET', list, first + i - 1, DOOMED)
      n = n + 1
    end
  end
  if n > 0 then call('LREM', list, side * n, DOOMED) end
  return n
end

return function(tickets, ready)
  if tickets - ready <= HARMLESS then return false end

  local depth, removed = tonumber(call('HGET', KEY.meta, 'ready checked') or 0), 0
  for _, list in ipairs({lanes.plain.ready, lanes.urgent.ready, KEY.suspects}) do
    local last = call('LLEN', list) - 1 - depth
    removed = removed + remove_stale(list, math.max(last - WINDOW + 1, 0), last, -1)
    removed = removed + remove_stale(list, depth, depth + WINDOW - 1, 1)
  end
  if removed == 0 then call('HSET', KEY.meta, 'ready checked', (depth + WINDOW) % math.min(DEPTH, tickets - tickets % WINDOW + WINDOW)) end
  return removed > 0
end
